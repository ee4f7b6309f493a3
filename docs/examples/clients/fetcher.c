/* fetcher.c: one process drives libcurl's multi interface, and takes new jobs meanwhile. */
#include <curl/curl.h>

#include "check.h"

enum { SOCKETS_MAX = 64, JOBS = SOCKETS_MAX };

/* One case for each of the library's sockets, and the last for the channel of jobs. */
static xtc_case_t cases[SOCKETS_MAX + 1];
static curl_socket_t sockets[SOCKETS_MAX];

/* The library says what it waits for. A zeroed case is never ready, and so is a free place. */
static int on_socket(CURL *easy, curl_socket_t fd, int what, void *multi, void *assigned) {
    static const uint32_t interests[] = {[CURL_POLL_IN] = XTC_IO_READABLE,
                                         [CURL_POLL_OUT] = XTC_IO_WRITABLE,
                                         [CURL_POLL_INOUT] = XTC_IO_READABLE | XTC_IO_WRITABLE,
                                         [CURL_POLL_REMOVE] = 0};
    curl_socket_t *place = assigned;

    (void)easy;
    for (int i = 0; place == NULL && i < SOCKETS_MAX; i++) {
        place = sockets[i] == 0 ? &sockets[i] : NULL;
    }
    if (place == NULL) {
        return -1;
    }
    *place = what != CURL_POLL_REMOVE ? fd : 0;
    cases[place - sockets] =
        interests[what] != 0 ? xtc_case_fd(fd, interests[what]) : (xtc_case_t){0};
    curl_multi_assign(multi, fd, place);
    return 0;
}

static int fetch_all(void *jobs) {
    CURLM *multi = curl_multi_init();
    int n_running = 0, n_messages, is_open = 1, rc = XTC_OK;
    CURL *easy;

    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, multi);
    xtc_wait_label("a download, or a job");
    while (rc == XTC_OK && (is_open || n_running > 0)) {
        size_t which;
        long timeout_ms;

        curl_multi_timeout(multi, &timeout_ms);
        cases[JOBS] = xtc_case_recv(is_open ? jobs : NULL, &easy);
        rc =
            xtc_select(cases, JOBS + 1, &which, timeout_ms < 0 ? XTC_FOREVER : timeout_ms * XTC_MS);
        if (which == JOBS && (is_open = rc == XTC_OK)) {
            curl_multi_add_handle(multi, easy);
        }
        rc =
            rc == XTC_E_AGAIN || rc == XTC_E_CLOSED ? XTC_OK : rc; /* else a cancel or a deadline */
        curl_multi_socket_action(multi, which < JOBS ? sockets[which] : CURL_SOCKET_TIMEOUT, 0,
                                 &n_running);
        for (CURLMsg *done; (done = curl_multi_info_read(multi, &n_messages)) != NULL;) {
            curl_multi_remove_handle(multi, easy = done->easy_handle);
            curl_easy_cleanup(easy);
        }
    }
    curl_multi_cleanup(multi);
    return rc;
}

static void answer(xtc_stream_t client, void *unused) {
    (void)unused;
    xtc_stream_write(client, "HTTP/1.0 200 OK\r\n\r\nfetched\n", 27, XTC_FOREVER);
}

static int run(void *unused) {
    xtc_server_t *server;
    xtc_group_t *fetcher;
    xtc_chan_t *jobs;

    check(xtc_serve(NULL, answer, unused, &server));
    check(xtc_chan_create(sizeof(CURL *), 0, NULL, &jobs));
    check(xtc_group_create(NULL, &fetcher));
    check(xtc_group_spawn(fetcher, fetch_all, jobs));
    for (int i = 0; i < 3; i++) {
        CURL *easy = curl_easy_init();

        curl_easy_setopt(easy, CURLOPT_URL, "http://127.0.0.1");
        curl_easy_setopt(easy, CURLOPT_PORT, (long)xtc_server_port(server));
        curl_easy_setopt(easy, CURLOPT_PROXY, "");
        check(xtc_chan_send(jobs, &easy, XTC_FOREVER));
    }
    xtc_chan_close(jobs);
    check(xtc_group_join(fetcher));
    xtc_chan_destroy(jobs);
    return xtc_server_stop(server, XTC_SEC);
}

int main(void) {
    return xtc_main(run, NULL, NULL);
}
