/* upstream.c: a pool of connections to a server that hangs up after each answer. */
#include "check.h"

static xtc_stream_t stream_of(void *item) {
    return (uintptr_t)item;
}

static int dial(void *server, void **item) {
    xtc_stream_t stream;
    int rc = xtc_stream_connect("127.0.0.1", xtc_server_port(server), NULL, XTC_FOREVER, &stream);

    *item = (void *)(uintptr_t)stream;
    return rc;
}

/* An idle connection has nothing to read, unless the server has closed it. */
static int is_open(void *server, void *item) {
    xtc_case_t readable = xtc_case_stream(stream_of(item), XTC_IO_READABLE);

    (void)server;
    return xtc_select(&readable, 1, NULL, 0) == XTC_E_AGAIN;
}

static void hang_up(void *server, void *item) {
    (void)server;
    xtc_stream_close(stream_of(item));
}

static int ask(xtc_pool_t *pool, char answer[4]) {
    void *item;
    int rc = xtc_pool_get(pool, &item, XTC_FOREVER);

    if (rc != XTC_OK) {
        return rc;
    }
    rc = xtc_stream_write(stream_of(item), "ping", 4, XTC_FOREVER);
    rc = rc != XTC_OK ? rc : xtc_stream_read_exact(stream_of(item), answer, 4, XTC_FOREVER);
    /* After a failure the answer may still come, and must not reach the next caller. */
    check(rc == XTC_OK ? xtc_pool_put(pool, item) : xtc_pool_discard(pool, item));
    return rc;
}

static xtc_chan_t *hang_ups;

static void answer_once(xtc_stream_t client, void *unused) {
    char request[4];

    check(xtc_stream_read_exact(client, request, 4, XTC_FOREVER));
    check(xtc_stream_write(client, "pong", 4, XTC_FOREVER));
    check(xtc_stream_shutdown(client));
    check(xtc_chan_send(hang_ups, unused, XTC_FOREVER));
}

static int run(void *unused) {
    xtc_pool_opts_t opts = {.open = dial, .is_usable = is_open, .close = hang_up};
    xtc_server_t *server;
    xtc_pool_t *pool;
    char answer[4];

    check(xtc_deadline_push(30 * XTC_SEC));
    check(xtc_chan_create(0, 0, NULL, &hang_ups));
    check(xtc_serve(NULL, answer_once, unused, &server));
    opts.user = server;
    check(xtc_pool_create(&opts, &pool));
    for (int i = 0; i < 2; i++) {
        check(ask(pool, answer));
        printf("%.4s\n", answer);
        check(xtc_chan_recv(hang_ups, NULL, XTC_FOREVER));
    }
    xtc_pool_destroy(pool);
    xtc_chan_destroy(hang_ups);
    return xtc_server_stop(server, XTC_SEC);
}

int main(void) {
    return xtc_main(run, NULL, NULL);
}
