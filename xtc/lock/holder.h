/*
 * The record of the locks that a fiber, a stackless task or a thread holds. Only that holder
 * changes its record and its holds, except that others may link a hold into a lock or unlink it.
 */
#ifndef XTC_LOCK_HOLDER_H
#define XTC_LOCK_HOLDER_H

#include "xtc/sched/locals.h"
#include "xtc/sched/loop.h"

/* One holder's share of one lock. */
struct xtc__hold {
    struct xtc__list in_lock; /* protected by the spinlock of the lock's queue */
    struct xtc__list in_holder;
    struct xtc__lock *lock;
    struct xtc__holder *holder; /* set at creation and never changed */
    /* For the history: since when another caller has waited for it, or 0. The lock protects it. */
    int64_t contended_ns;
    bool exclusive;
};

struct xtc__holder {
    struct xtc__finalizer finalizer; /* runs when the holder ends, and releases its locks */
    struct xtc__list held;           /* its holds, oldest first */
    /* Unused holds, linked through `in_holder.next`, so that taking a lock seldom allocates. */
    struct xtc__hold *spare;

    /* Set at creation and never changed. */
    uint64_t task_id; /* 0 for a thread */
    bool is_proc;
};

/* Returns the caller's record, or NULL if it has none yet. `task` is NULL for a plain thread. */
static inline struct xtc__holder *xtc__holder_of(const struct xtc__task *task) {
    if (XTC_UNLIKELY(task == NULL)) {
        return (struct xtc__holder *)XTC_THREAD(locks);
    }
    return XTC_LIKELY(task->locals != NULL) ? (struct xtc__holder *)task->locals->locks : NULL;
}

/* The slow path of xtc__holder_with_spare(). It allocates a hold, and the record if need be. */
struct xtc__holder *xtc__holder_restock(const char *call, struct xtc__task *task);

/*
 * Returns the caller's record, with at least one spare hold in it. If there is no memory, it
 * returns NULL and sets XTC_E_NOMEM as the last error of `call`.
 */
static inline struct xtc__holder *xtc__holder_with_spare(const char *call, struct xtc__task *task) {
    struct xtc__holder *holder = xtc__holder_of(task);

    return XTC_LIKELY(holder != NULL && holder->spare != NULL) ? holder
                                                               : xtc__holder_restock(call, task);
}

/* Moves the first spare hold to the `held` list, once the lock has been acquired with it. */
static inline void xtc__holder_keep(struct xtc__holder *holder) {
    struct xtc__hold *hold = holder->spare;

    holder->spare = (struct xtc__hold *)(void *)hold->in_holder.next;
    xtc__list_append(&holder->held, &hold->in_holder);
}

static inline void xtc__holder_add_spare(struct xtc__holder *holder, struct xtc__hold *hold) {
    hold->in_holder.next = (struct xtc__list *)(void *)holder->spare;
    holder->spare = hold;
}

#endif
