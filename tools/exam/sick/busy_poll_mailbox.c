/*
 * A process looks in its empty mailbox every 100 us instead of waiting on it.
 *
 * kind: busy_poll
 * culprit: doorman
 * after: 3
 * alone: yes
 */
#include "tools/exam/service.h"

static void doorman(void *arg) {
    (void)arg;
    for (void *message;;) {
        if (xtc_recv(&message, NULL, 0) == XTC_OK) {
            xtc_free(message);
        } else {
            nap(100 * XTC_US);
        }
    }
}

static void start(void) {
    spawn(1, "doorman", doorman, NULL);
}

int main(void) {
    return run_in_service(start);
}
