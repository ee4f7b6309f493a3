/* What a fiber, task or thread holds. Only it touches this, but for a hold's place in a lock. */
#ifndef XTC_LOCK_HOLDER_H
#define XTC_LOCK_HOLDER_H

#include "xtc/sched/locals.h"
#include "xtc/sched/loop.h"

XTC_BEGIN_DECLS

struct xtc__hold {
    struct xtc__list in_lock; /* under the lock's queue */
    struct xtc__list in_holder;
    struct xtc__lock *lock;
    struct xtc__holder *holder; /* immutable */
    bool exclusive;
};

struct xtc__holder {
    struct xtc__finalizer finalizer; /* releases what it still holds when it ends */
    struct xtc__list held;
    /* Linked through in_holder.next, so that taking a lock seldom allocates. */
    struct xtc__hold *spare;
    uint64_t task_id; /* immutable, as is the next; 0 for a thread */
    bool is_proc;
};

/* The record of the caller, whose task is `task`; NULL if it has never taken a lock. */
static inline struct xtc__holder *xtc__holder_of(const struct xtc__task *task) {
    if (XTC_UNLIKELY(task == NULL)) {
        return (struct xtc__holder *)XTC_THREAD(locks);
    }
    return XTC_LIKELY(task->locals != NULL) ? (struct xtc__holder *)task->locals->locks : NULL;
}

struct xtc__holder *xtc__holder_restock(const char *call, struct xtc__task *task);

/* The same, with a spare hold. NULL means XTC_E_NOMEM, as an error of `call`. */
static inline struct xtc__holder *xtc__holder_with_spare(const char *call, struct xtc__task *task) {
    struct xtc__holder *holder = xtc__holder_of(task);

    return XTC_LIKELY(holder != NULL && holder->spare != NULL) ? holder
                                                               : xtc__holder_restock(call, task);
}

/* Its spare hold is now in a lock. */
static inline void xtc__holder_keep(struct xtc__holder *holder) {
    struct xtc__hold *hold = holder->spare;

    holder->spare = (struct xtc__hold *)(void *)hold->in_holder.next;
    xtc__list_append(&holder->held, &hold->in_holder);
}

static inline void xtc__holder_add_spare(struct xtc__holder *holder, struct xtc__hold *hold) {
    hold->in_holder.next = (struct xtc__list *)(void *)holder->spare;
    holder->spare = hold;
}

XTC_END_DECLS

#endif
