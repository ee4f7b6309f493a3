#include "xtc/sim/events.h"

#include "xtc/base/check.h"
#include "xtc/sim/simulation.h"

static bool event_is_before(const struct xtc__sim_event *a, const struct xtc__sim_event *b) {
    return a->at_ns != b->at_ns ? a->at_ns < b->at_ns : a->order < b->order;
}

static void event_place(struct xtc__sim_events *events, struct xtc__sim_event *event, size_t at) {
    events->heap[at] = event;
    event->position = at;
}

/* Fills the hole at index `at` with `event`, moving it up or down the heap to where it belongs. */
static void event_settle(struct xtc__sim_events *events, struct xtc__sim_event *event, size_t at) {
    for (; at > 1 && event_is_before(event, events->heap[at / 2]); at /= 2) {
        event_place(events, events->heap[at / 2], at);
    }
    for (size_t child; (child = 2 * at) <= events->count; at = child) {
        child +=
            child < events->count && event_is_before(events->heap[child + 1], events->heap[child]);
        if (!event_is_before(events->heap[child], event)) {
            break;
        }
        event_place(events, events->heap[child], at);
    }
    event_place(events, event, at);
}

void xtc__sim_event_set(struct xtc__sim *sim, struct xtc__sim_event *event, int64_t at_ns) {
    struct xtc__sim_events *events = &sim->events;

    if (events->count + 1 >= events->cap) {
        events->cap = 2 * events->cap + 64;
        events->heap = xtc__sim_resize(events->heap, events->cap * sizeof(void *));
    }
    event->at_ns = at_ns;
    event->order = events->n_set++;
    event_settle(events, event, event->position != 0 ? event->position : ++events->count);
}

void xtc__sim_event_cancel(struct xtc__sim *sim, struct xtc__sim_event *event) {
    struct xtc__sim_events *events = &sim->events;

    XTC_ASSERT(event->position == 0 || events->heap[event->position] == event);
    if (event->position != 0) {
        struct xtc__sim_event *last = events->heap[events->count--];

        if (last != event) {
            event_settle(events, last, event->position);
        }
        event->position = 0;
    }
}

void xtc__sim_events_fire_due(struct xtc__sim *sim) {
    while (sim->events.count != 0 && sim->events.heap[1]->at_ns <= xtc__sim_now(sim)) {
        struct xtc__sim_event *event = sim->events.heap[1];

        xtc__sim_event_cancel(sim, event);
        event->fire(sim, event);
    }
}

bool xtc__sim_events_jump(struct xtc__sim *sim) {
    if (sim->events.count == 0 || sim->events.heap[1]->at_ns == XTC_NEVER) {
        return false;
    }
    sim->seam.virtual_ns = sim->events.heap[1]->at_ns;
    return true;
}
