/*
 * One lookup in fifty waits 300 ms for a back end, and the rest 2 ms. No loop is held, and nothing
 * queues.
 *
 * kind: slow_requests
 * culprit: look_up
 * after: 4
 */
#include "tools/exam/service.h"

static void look_up(void *arg) {
    (void)arg;
    for (uint64_t id = 1;; id++) {
        CHECK(xtc_span_begin("lookup", id));
        nap(id % 50 == 0 ? 300 * XTC_MS : 2 * XTC_MS);
        CHECK(xtc_span_end());
    }
}

static void start(void) {
    spawn(0, "catalogue", look_up, NULL);
}

int main(void) {
    return run_in_service(start);
}
