#include "xtc/sched/pace.h"

#include <limits.h>

#include "xtc/sched/runq.h"

enum {
    PACE_LOOK_NS = 1000, /* each look costs the other end a cache miss */
    PACE_LOOKS_MAX = 4,
    PACE_BATCH = 64,
    PACE_GAIN_MIN = 2,
    PACE_INTERVAL_MAX = 1023,
    PACE_BUSY_INTERVAL_MAX = 63, /* finding that the loop is busy costs far less than a pause */
};

/* Spins until the next look. Returns false if the loop gets other work first, and that matters. */
static bool pace_await_look(struct xtc_loop *loop, bool would_fail) {
    for (int64_t end_ns = loop->seam->clock_mono() + PACE_LOOK_NS;
         loop->seam->clock_mono() < end_ns;) {
        if (!would_fail && xtc__runq_has_posts(loop)) {
            return false;
        }
        loop->seam->relax(0);
    }
    return true;
}

static void pace_back_off(struct xtc__pace *pace, int interval_max) {
    pace->interval = pace->interval < interval_max ? 2 * pace->interval + 1 : pace->interval;
    pace->countdown = pace->interval;
}

void xtc__pace_pause(struct xtc_loop *loop, struct xtc__pace *pace, struct xtc__paced paced) {
    const int64_t enough =
        paced.capacity / 2 < PACE_BATCH ? (int64_t)paced.capacity / 2 : PACE_BATCH;
    int64_t gain = 0;

    if (!loop->has_peers || xtc__loop_is_simulated(loop)) {
        pace->countdown = INT_MAX;
        return;
    }
    if (paced.capacity < XTC__PACE_CAPACITY_MIN ||
        !(paced.would_fail || xtc__runq_is_empty(loop))) {
        pace_back_off(pace, PACE_BUSY_INTERVAL_MAX);
        return;
    }
    pace->countdown = pace->interval;
    if (paced.progress(paced.queue) != paced.start) {
        return;
    }
    for (int n_looks = 0; n_looks < (paced.would_fail ? 1 : PACE_LOOKS_MAX) && gain < enough;
         n_looks++) {
        int64_t before = gain;

        if (!pace_await_look(loop, paced.would_fail)) {
            return;
        }
        gain = (int64_t)(paced.progress(paced.queue) - paced.start);
        if (gain - before < PACE_GAIN_MIN) {
            break;
        }
        pace->countdown = pace->interval = 0;
    }
    if (gain < PACE_GAIN_MIN) {
        pace_back_off(pace, PACE_INTERVAL_MAX);
    }
}
