/*
 * Pacing: keeping a stream between two cores in batches.
 *
 * The faster end of a queue soon finds it empty or full. If it then waits, the slower end has to
 * wake it for the very next item, which costs several cache misses and slows that end further. So
 * before it waits, a task whose loop has nothing else to run may *pause*: it spins for up to 4 us,
 * for as long as the other end keeps moving items.
 *
 * A pause that gains nothing only adds latency, as it would between a request and its reply. After
 * each of those, a loop lets twice as many chances go by before it tries again. A pause changes no
 * shared state, so simulated loops do without.
 */
#ifndef XTC_SCHED_PACE_H
#define XTC_SCHED_PACE_H

#include "xtc/sched/loop.h"

XTC_BEGIN_DECLS

/* A queue smaller than this has no room for batches. */
enum { XTC__PACE_CAPACITY_MIN = 16 };

/* The queue that a pause watches. */
struct xtc__paced {
    /* Returns a count that each item which the other end moves adds to. It takes no lock. */
    uint64_t (*progress)(const void *queue);
    const void *queue;
    uint64_t start; /* that count when the caller found the queue empty or full */
    size_t capacity;
    bool would_fail; /* the caller does not wait. It pauses just once, even if its loop is busy */
};

/* Whether this is the chance on which to call xtc__pace_pause(). `pace` is one of the caller's
 * loop's. */
static inline bool xtc__pace_is_due(struct xtc__pace *pace) {
    return XTC_UNLIKELY(--pace->countdown < 0);
}

/* Pauses, if that makes sense now. The caller holds no lock, and afterwards tries its queue again.
 */
void xtc__pace_pause(struct xtc_loop *loop, struct xtc__pace *pace, struct xtc__paced paced);

XTC_END_DECLS

#endif
