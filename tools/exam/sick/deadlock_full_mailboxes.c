/*
 * Two replicas each send a whole batch before they read, and each waits for room in the other's
 * mailbox.
 *
 * kind: deadlock
 * culprit: replica-east
 * after: 3
 */
#include "tools/exam/service.h"

static void replica(void *arg) {
    const xtc_pid_t *peer = arg;

    for (;;) {
        for (int i = 0; i < 20; i++) {
            CHECK(xtc_send_wait(*peer, &i, sizeof i, XTC_FOREVER));
        }
        for (int i = 0; i < 20; i++) {
            take_message();
        }
    }
}

static void start(void) {
    static xtc_pid_t east, west;

    east =
        spawn_with(0, &(xtc_proc_opts_t){.name = "replica-east", .mailbox_cap = 8}, replica, &west);
    west =
        spawn_with(0, &(xtc_proc_opts_t){.name = "replica-west", .mailbox_cap = 8}, replica, &east);
}

int main(void) {
    return run_in_service(start);
}
