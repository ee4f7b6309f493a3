/*
 * A process waits for a flag by yielding in a loop, which keeps a core busy.
 *
 * kind: busy_poll
 * culprit: sentry
 * after: 3
 * alone: yes
 */
#include <stdatomic.h>

#include "tools/exam/service.h"

static atomic_bool is_closing;

static void sentry(void *arg) {
    (void)arg;
    while (!atomic_load(&is_closing)) {
        xtc_yield();
    }
}

static void start(void) {
    spawn(1, "sentry", sentry, NULL);
    nap(50 * XTC_SEC);
    atomic_store(&is_closing, true);
}

int main(void) {
    return run_in_service(start);
}
