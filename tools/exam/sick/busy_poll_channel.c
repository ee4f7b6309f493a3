/*
 * A process receives from a nearly idle channel with a timeout of 100 us, and does nothing when
 * that passes.
 *
 * kind: busy_poll
 * culprit: picker
 * after: 3
 * alone: yes
 */
#include "tools/exam/service.h"

static xtc_chan_t *jobs;

static void picker(void *arg) {
    (void)arg;
    for (int job;;) {
        if (xtc_chan_recv(jobs, &job, 100 * XTC_US) == XTC_OK) {
            burn(50 * XTC_US);
        }
    }
}

static void start(void) {
    jobs = new_channel("jobs", 8);
    spawn(1, "picker", picker, NULL);
    for (int job = 0;; job++) {
        CHECK(xtc_chan_send(jobs, &job, XTC_FOREVER));
        nap(500 * XTC_MS);
    }
}

int main(void) {
    return run_in_service(start);
}
