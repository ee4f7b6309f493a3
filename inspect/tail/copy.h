/* A copy of the recorder's rings, in order and with each receive tied to its send. */
#ifndef XTC_INSPECT_TAIL_COPY_H
#define XTC_INSPECT_TAIL_COPY_H

#include "xtc/sched/fiber.h"
#include "xtc/sched/record/recorder.h"

XTC_BEGIN_DECLS

#define XTC__NO_PARTNER UINT32_MAX

struct xtc__copied {
    struct xtc__event event;
    int64_t time_ns;  /* at least 2 after the one before it in its ring */
    int loop;         /* its ring's loop number, or -1 */
    uint32_t partner; /* the index of a receive's send, or of a send's receive */
};

struct xtc__copy {
    struct xtc__cleanup cleanup; /* for its taker */
    size_t bytes;                /* of its pages */
    uint32_t count;
    int64_t n_dropped;
    int64_t taken_ns;            /* after every event */
    uint32_t *by_time;           /* indexes, oldest event first */
    struct xtc__copied events[]; /* ring by ring */
};

static inline xtc_tail_kind_t xtc__event_kind(const struct xtc__event *event) {
    return (xtc_tail_kind_t)(event->tag & XTC__EVENT_KIND_BITS);
}

static inline int xtc__event_value(const struct xtc__event *event) {
    return (int)(uint32_t)(event->tag >> 32);
}

/* Chooses the recorder's clock, before the first event. One caller at a time. */
void xtc__copy_start_clock(void);

/* These two are safe in a signal handler. NULL if there is no memory. */
struct xtc__copy *xtc__copy_take(void);
void xtc__copy_free(void *copy);

XTC_END_DECLS

#endif
