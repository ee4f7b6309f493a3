/*
 * Events that are due at a virtual time. They are kept in a heap, ordered by time. Events with the
 * same time fire in the order in which they were set.
 */
#ifndef XTC_SIM_EVENTS_H
#define XTC_SIM_EVENTS_H

#include "platforms/compiler.h"

struct xtc__sim;

/*
 * An event is embedded in the record that owns it, and a zeroed event is not set. `fire` is called
 * between the turns of the simulated threads, so it may change the simulator's own records, but it
 * must not wait or call the runtime.
 */
struct xtc__sim_event {
    void (*fire)(struct xtc__sim *sim, struct xtc__sim_event *event);
    int64_t at_ns;
    uint64_t order;  /* breaks ties between events with the same time */
    size_t position; /* its index in the heap, from 1; 0 while it is not set */
};

struct xtc__sim_events {
    struct xtc__sim_event **heap;
    size_t count, cap;
    uint64_t n_set; /* how many times an event has been set, which gives the next `order` */
};

/* Makes `event` fire at `at_ns`. If it is set already, it is moved to that time. */
void xtc__sim_event_set(struct xtc__sim *sim, struct xtc__sim_event *event, int64_t at_ns);

/* Does nothing if the event is not set. */
void xtc__sim_event_cancel(struct xtc__sim *sim, struct xtc__sim_event *event);

void xtc__sim_events_fire_due(struct xtc__sim *sim);

/* Moves the clock to the time of the next event. Returns false if no event will ever be due. */
bool xtc__sim_events_jump(struct xtc__sim *sim);

#endif
