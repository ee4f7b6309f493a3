/*
 * One burst finds a small mailbox full a few times. The sender tries again, and nothing is lost.
 *
 * after: 3
 */
#include "tools/exam/service.h"

static void auditor(void *arg) {
    (void)arg;
    for (;;) {
        take_message();
    }
}

static void send_entry(xtc_pid_t to, int entry) {
    int result;

    while ((result = xtc_send(to, &entry, sizeof entry)) == XTC_E_AGAIN) {
        nap(10 * XTC_MS);
    }
    CHECK(result);
}

static void start(void) {
    xtc_proc_opts_t opts = {.name = "auditor", .mailbox_cap = 8};
    xtc_pid_t pid = spawn_with(0, &opts, auditor, NULL);

    for (int entry = 0;; entry++) {
        send_entry(pid, entry);
        if (entry >= 30) {
            nap(20 * XTC_MS);
        }
    }
}

int main(void) {
    return run_in_service(start);
}
