/*
 * A process gets about 400 messages a second and handles 50, so its mailbox grows.
 *
 * kind: backlog
 * culprit: archiver
 * after: 3
 */
#include "tools/exam/service.h"

static void archiver(void *arg) {
    (void)arg;
    for (;;) {
        take_message();
        nap(20 * XTC_MS);
    }
}

static void start(void) {
    xtc_proc_opts_t opts = {.name = "archiver", .mailbox_cap = XTC_MAILBOX_UNBOUNDED};
    xtc_pid_t pid = spawn_with(1, &opts, archiver, NULL);

    for (;;) {
        for (int i = 0; i < 4; i++) {
            CHECK(xtc_send(pid, &i, sizeof i));
        }
        nap(10 * XTC_MS);
    }
}

int main(void) {
    return run_in_service(start);
}
