/*
 * A *strand* is one fiber's record of a span, with the path that has led to where that fiber is.
 *
 * Strands share nothing. A child or a server starts with a copy of its lender's path. When one
 * strand wakes another of the same span, as a child does at its end and a server with its reply,
 * the waker is what the other was waiting for. So the waker's path replaces the other's.
 *
 * A strand belongs to its fiber's owner (xtc/sched/state.h). A pinned fiber can be woken before its
 * switch is complete, so that switch writes only `left`, which a waker does not touch.
 */
#ifndef XTC_INSPECT_SPAN_STRAND_H
#define XTC_INSPECT_SPAN_STRAND_H

#include "inspect/span/names.h"
#include "xtc/sched/span.h"

struct xtc__strand {
    struct xtc__span span;
    struct xtc__span_name *name;
    int64_t began_ns;
    uint8_t depth;
    bool is_borrowed;
    bool is_traced; /* the history was on at the span's start; if not, the strand ends here */

    bool has_wakers_path;
    int64_t origin;            /* the tick at which the span began */
    int64_t since;             /* up to which its time is accounted for */
    int64_t left;              /* when it last switched away */
    int64_t ready;             /* when it could have run again; stale if that is before `left` */
    struct xtc__stretches run; /* its own turns, which are not in the path yet */
    char waker[sizeof((struct xtc__who *)NULL)->name]; /* who let go of the lock that it waited for
                                                        */
    struct xtc__path path;
};

static inline struct xtc__strand *xtc__strand_of(const struct xtc__task *task) {
    return (struct xtc__strand *)xtc__span_of(task);
}

/* Brings the path of the running task's strand up to `now`. */
void xtc__strand_settle(struct xtc__strand *strand, const struct xtc__task *task, int64_t now);

/* Accounts for the time since the strand was lent, as the running task takes it up. */
void xtc__strand_take_up(struct xtc__strand *strand, const struct xtc__task *task, bool was_mailed);

#endif
