/* What is due to happen at a virtual time: a heap, ordered by time and then by setting. */
#ifndef XTC_SIM_EVENTS_H
#define XTC_SIM_EVENTS_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

struct xtc__sim;

/*
 * Embedded in its owner; zeroed, it is not set. `fire` runs between the simulated threads, so it
 * may change the simulator's own records but may not wait or call the runtime.
 */
struct xtc__sim_event {
    void (*fire)(struct xtc__sim *sim, struct xtc__sim_event *event);
    int64_t at_ns;
    uint64_t order;
    size_t position; /* in the heap, from 1 */
};

struct xtc__sim_events {
    struct xtc__sim_event **heap;
    size_t count, cap;
    uint64_t n_set;
};

/* One that is set already moves. */
void xtc__sim_event_set(struct xtc__sim *sim, struct xtc__sim_event *event, int64_t at_ns);

/* Harmless for one that is not set. */
void xtc__sim_event_cancel(struct xtc__sim *sim, struct xtc__sim_event *event);

void xtc__sim_events_fire_due(struct xtc__sim *sim);

/* Moves the clock to the next event. False if there is none. */
bool xtc__sim_events_jump(struct xtc__sim *sim);

XTC_END_DECLS

#endif
