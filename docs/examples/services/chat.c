/* chat.c: each line goes to all other clients. Usage: chat [PORT [IDLE_SECONDS]] */
#include <stdatomic.h>
#include <stdlib.h>
#include <xtc.h>

enum { SEATS = 100, INPUT = 0, MAIL = 1 };

static _Atomic xtc_pid_t seats[SEATS];
static int64_t idle_ns = 300 * XTC_SEC;

static void talk(xtc_stream_t client, void *unused) {
    xtc_case_t cases[] = {xtc_case_stream(client, XTC_IO_READABLE), xtc_case_mail(),
                          xtc_case_draining()};
    int seat = 0, rc = xtc_deadline_push(idle_ns); /* it bounds the writes too */
    char line[1024];
    size_t which, n;

    (void)unused;
    while (!atomic_compare_exchange_strong(&seats[seat], &(xtc_pid_t){0}, xtc_self())) {
        seat = (seat + 1) % SEATS; /* one is free, since the server has the same limit */
    }
    while ((rc == XTC_OK || rc == XTC_E_AGAIN) && xtc_select(cases, 3, &which, XTC_FOREVER) == 0) {
        if (which == MAIL && (rc = xtc_recv_into(line, sizeof line, &n, 0)) == XTC_OK) {
            rc = xtc_stream_write(client, line, n, XTC_FOREVER);
        } else if (which == INPUT &&
                   (rc = xtc_stream_read_until(client, "\n", line, sizeof line, &n, 0)) == XTC_OK) {
            for (int other = (seat + 1) % SEATS; other != seat; other = (other + 1) % SEATS) {
                xtc_send(seats[other], line, n); /* fails for an empty seat or a full mailbox */
            }
            xtc_deadline_pop();
            rc = xtc_deadline_push(idle_ns);
        }
    }
    seats[seat] = XTC_PID_NONE;
}

static int run(void *opts) {
    xtc_server_t *server;
    int rc = xtc_serve(opts, talk, NULL, &server);

    if (rc != XTC_OK) {
        return rc;
    }
    xtc_log(XTC_LOG_INFO, "listening on port %d", xtc_server_port(server));
    xtc_proc_sleep(XTC_FOREVER);
    return xtc_server_stop(server, 5 * XTC_SEC);
}

int main(int argc, char **argv) {
    xtc_serve_opts_t opts = {.name = "chat", .max_connections = SEATS};

    opts.port = argc > 1 ? atoi(argv[1]) : 0;
    idle_ns = argc > 2 ? atoi(argv[2]) * XTC_SEC : idle_ns;
    return xtc_main(run, &opts, NULL);
}
