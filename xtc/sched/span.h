/*
 * What the runtime knows of spans, which //inspect/span implements. Each fiber that is in a span
 * has a record of its own. A fiber *lends* a copy of its record to a group's child or to a server,
 * which then *borrows* it.
 */
#ifndef XTC_SCHED_SPAN_H
#define XTC_SCHED_SPAN_H

#include "xtc/sched/fiber.h"

/* In each of these, `task` is the running fiber. */
struct xtc__span_ops {
    /* Returns NULL, with XTC_E_NOMEM as the last error of `call`, if there is no memory. */
    struct xtc__span *(*lend)(const char *call, struct xtc__task *task);
    /* `was_mailed` says that the copy has been waiting in the task's mailbox. */
    void (*borrow)(struct xtc__task *task, struct xtc__span *lent, bool was_mailed);
    /* Frees a copy that nobody has borrowed. */
    void (*drop)(struct xtc__span *lent);
    /* Leaves spans, innermost first, until it has left `last`. With NULL it leaves them all. */
    void (*leave)(struct xtc__task *task, const struct xtc__span *last);
};

/* These fields do not change while a fiber has the record. */
struct xtc__span {
    const struct xtc__span_ops *ops;
    struct xtc__span *outer; /* the span that this one lies within, or NULL */
    uint64_t id;
    const char *name; /* lasts for ever, and equal names have one address */
};

/*
 * Returns the innermost span of a task that is parked or belongs to the caller's thread, or NULL.
 * `task` may be NULL.
 */
static inline struct xtc__span *xtc__span_of(const struct xtc__task *task) {
    return task != NULL && XTC_UNLIKELY((task->scope & XTC__SCOPE_SPAN) != 0) ? task->fiber->span
                                                                              : NULL;
}

static inline uint64_t xtc__span_id_of(const struct xtc__task *task) {
    const struct xtc__span *span = xtc__span_of(task);

    return span != NULL ? span->id : 0;
}

#endif
