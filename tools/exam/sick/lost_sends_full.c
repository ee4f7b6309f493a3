/*
 * Bursts overflow a small mailbox, and the sender ignores the result. Between bursts the mailbox is
 * empty.
 *
 * kind: lost_sends
 * culprit: auditor
 * after: 3
 */
#include "tools/exam/service.h"

static void auditor(void *arg) {
    (void)arg;
    for (;;) {
        take_message();
    }
}

static void teller(void *arg) {
    xtc_proc_opts_t opts = {.name = "auditor", .mailbox_cap = 8};
    xtc_pid_t pid = spawn_with(0, &opts, auditor, NULL);

    (void)arg;
    for (;;) {
        for (int entry = 0; entry < 40; entry++) {
            (void)xtc_send(pid, &entry, sizeof entry);
        }
        nap(100 * XTC_MS);
    }
}

static void start(void) {
    spawn(0, "teller", teller, NULL);
}

int main(void) {
    return run_in_service(start);
}
