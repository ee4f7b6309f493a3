/* The steps that use pools of streams, with and without TLS, and child programs. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xtc_tls.h>

#include "tools/endurance/actor.h"
#include "tools/endurance/certificate.h"

enum { LINE_BYTES = 20000 /* more than a TLS record */, POOL_MAX = 6 };

/* A server that echoes lines, and this wave's pool of connections to it. */
static struct service {
    xtc_tls_t *server_tls, *client_tls;
    xtc_server_t *server;
    xtc_pool_t *pool;
    atomic_int n_open;
} services[2];

static atomic_int n_handlers;

static void echo_lines(xtc_stream_t client, void *unused) {
    char line[LINE_BYTES];
    size_t n;
    int rc;

    (void)unused;
    atomic_fetch_add(&n_handlers, 1);
    do {
        rc = xtc_stream_read_until(client, "\r\n", line, sizeof line, &n, XTC_FOREVER);
        rc = rc != XTC_OK ? rc : xtc_stream_write(client, line, n, XTC_FOREVER);
    } while (rc == XTC_OK);
    EXPECT(rc == XTC_E_IO || rc == XTC_E_CLOSED);
    atomic_fetch_sub(&n_handlers, 1);
}

/* A close resets the connection, or those that linger would use up the ports. */
static int dial(void *user, void **item) {
    struct service *service = user;
    const struct linger at_once = {.l_onoff = 1};
    const int port = xtc_server_port(service->server);
    xtc_stream_t stream;
    int rc = xtc_stream_connect("127.0.0.1", port, NULL, XTC_FOREVER, &stream);

    if (rc != XTC_OK) {
        return rc;
    }
    EXPECT(setsockopt(xtc_stream_fd(stream), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once) == 0);
    if (service->client_tls != NULL) {
        rc = xtc_tls_start(stream, service->client_tls, "localhost", XTC_FOREVER);
    }
    if (rc != XTC_OK) {
        check(xtc_stream_close(stream));
        return rc;
    }
    EXPECT(atomic_fetch_add(&service->n_open, 1) < POOL_MAX);
    *item = (void *)(uintptr_t)stream;
    return XTC_OK;
}

static void hang_up(void *user, void *item) {
    struct service *service = user;

    check(xtc_stream_close((uintptr_t)item));
    atomic_fetch_sub(&service->n_open, 1);
}

void servers_start(void) {
    char path[RUN_PATH_BYTES];

    run_path(path, "localhost.pem");
    certificate_write(path);
    check(xtc_tls_server_create(&(xtc_tls_opts_t){.cert_file = path}, &services[1].server_tls));
    check(xtc_tls_client_create(&(xtc_tls_opts_t){.ca_file = path}, &services[1].client_tls));
    for (int i = 0; i < 2; i++) {
        const xtc_serve_opts_t opts = {.name = "lines", .tls = services[i].server_tls};

        check(xtc_serve(&opts, echo_lines, NULL, &services[i].server));
    }
}

void servers_stop(void) {
    char path[RUN_PATH_BYTES];

    for (int i = 0; i < 2; i++) {
        check(xtc_server_stop(services[i].server, XTC_FOREVER));
        xtc_tls_destroy(services[i].server_tls);
        xtc_tls_destroy(services[i].client_tls);
    }
    run_path(path, "localhost.pem");
    EXPECT(unlink(path) == 0);
}

void pools_open(void) {
    xtc_pool_opts_t opts = {.max = POOL_MAX, .idle_ns = 2 * XTC_MS, .open = dial, .close = hang_up};

    for (int i = 0; i < 2; i++) {
        opts.user = &services[i];
        check(xtc_pool_create(&opts, &services[i].pool));
    }
    check(xtc_tls_reload(services[1].server_tls));
}

void pools_close(void) {
    for (int i = 0; i < 2; i++) {
        xtc_pool_destroy(services[i].pool);
    }
}

bool streams_have_ended(void) {
    return atomic_load(&services[0].n_open) == 0 && atomic_load(&services[1].n_open) == 0 &&
           atomic_load(&n_handlers) == 0;
}

/* Letters and then "\r\n". Most lines are short. */
static size_t fill_line(actor_t *self, char line[LINE_BYTES]) {
    const size_t n_letters = draw(&self->random, draw(&self->random, 8) ? 100 : LINE_BYTES - 2);

    for (size_t i = 0; i < n_letters; i++) {
        line[i] = (char)('a' + (self->random + i) % 26);
    }
    line[n_letters] = '\r';
    line[n_letters + 1] = '\n';
    return n_letters + 2;
}

/* Reads that time out must take nothing. */
static void expect_line(actor_t *self, xtc_stream_t stream, const char *line, size_t size) {
    char back[LINE_BYTES];
    size_t n;

    while (!succeeds_unless(XTC_E_AGAIN, xtc_stream_read_until(stream, "\r\n", back, sizeof back,
                                                               &n, timeout_or_none(self)))) {
    }
    EXPECT(n == size && memcmp(line, back, size) == 0);
}

/* An answer that is left unread, here or by a kill, must never reach the next holder. */
void step_stream(actor_t *self) {
    xtc_pool_t *pool = services[draw(&self->random, 2)].pool;
    char line[LINE_BYTES];
    const size_t size = fill_line(self, line);
    void *item;

    if (!succeeds_unless(XTC_E_AGAIN, xtc_pool_get(pool, &item, timeout_or_none(self)))) {
        return;
    }
    check(xtc_stream_write((uintptr_t)item, line, size, XTC_FOREVER));
    if (draw(&self->random, 30) == 0) {
        check(xtc_pool_discard(pool, item));
    } else {
        expect_line(self, (uintptr_t)item, line, size);
        check(xtc_pool_put(pool, item));
    }
}

void step_program(actor_t *self) {
    const xtc_cmd_opts_t opts = {.pipe_in = 1, .pipe_out = 1};
    char line[LINE_BYTES];
    const size_t size = fill_line(self, line);
    const uint32_t ending = draw(&self->random, 3);
    xtc_cmd_t *cat;
    int status;

    check(xtc_cmd_start((const char *[]){"cat", NULL}, &opts, &cat));
    check(xtc_stream_write(xtc_cmd_stream(cat, 0), line, size, XTC_FOREVER));
    if (ending == 0) {
        xtc_cmd_destroy(cat);
        return;
    }
    expect_line(self, xtc_cmd_stream(cat, 1), line, size);
    check(ending == 1 ? xtc_cmd_signal(cat, SIGTERM) : xtc_stream_close(xtc_cmd_stream(cat, 0)));
    check(xtc_cmd_wait(cat, &status, XTC_FOREVER));
    EXPECT(ending == 1 ? WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM : status == 0);
}

bool programs_are_reaped(void) {
    siginfo_t unused;

    return waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT) < 0 && errno == ECHILD;
}
