/*
 * Takes a copy of the recorder's event buffers, sorts it by time, and links each receive to its
 * send.
 */
#ifndef XTC_INSPECT_TAIL_COPY_H
#define XTC_INSPECT_TAIL_COPY_H

#include "xtc/sched/fiber.h"
#include "xtc/sched/record/recorder.h"

#define XTC__NO_PARTNER UINT32_MAX

struct xtc__copied {
    struct xtc__event event;
    int64_t time_ns; /* at least 2 ns after the previous event of its buffer */
    int loop;        /* the number of its buffer's loop, or -1 for the shared buffer */
    /* The index of a receive's send or of a send's receive, or XTC__NO_PARTNER. */
    uint32_t partner;
    bool follows_loss; /* it is the oldest event of a buffer that has lost earlier ones */
};

struct xtc__copy {
    struct xtc__cleanup cleanup; /* for the caller to use */
    size_t bytes;                /* the size of the whole mapping */
    uint32_t count;
    int64_t n_dropped;
    int64_t taken_ns;            /* when it was taken; later than every event */
    uint32_t *by_time;           /* indexes into `events`, oldest event first */
    struct xtc__copied events[]; /* grouped by buffer, and oldest first in each */
};

static inline xtc_tail_kind_t xtc__event_kind(const struct xtc__event *event) {
    return (xtc_tail_kind_t)(event->tag & XTC__EVENT_KIND_BITS);
}

static inline int xtc__event_value(const struct xtc__event *event) {
    return (int)(uint32_t)(event->tag >> 32);
}

/* Chooses the recorder's clock. Call it before any event is recorded. Calls must not overlap. */
void xtc__copy_start_clock(void);

/* Returns a copy, or NULL if memory runs out. Taking and freeing are safe in a signal handler. */
struct xtc__copy *xtc__copy_take(void);
void xtc__copy_free(void *copy);

#endif
