/*
 * The one-word lock under the library's own short critical sections. Zero is unlocked.
 * None is held at a park or while user code runs.
 */
#ifndef XTC_BASE_SPINLOCK_H
#define XTC_BASE_SPINLOCK_H

#include "xtc/base/check.h"
#include "xtc/base/thread.h"

XTC_BEGIN_DECLS

/* The lock order: a thread takes only locks of a later rank than those that it holds. */
enum xtc__rank {
    XTC__RANK_REGISTRY,  /* the list of loops */
    XTC__RANK_OWNED,     /* a loop's tasks; several at once only under the registry */
    XTC__RANK_WAITQ,     /* a lock or its kin; several at once only in the lock manager */
    XTC__RANK_RELATIONS, /* a process's links and monitors; two at once by address */
    XTC__RANK_TASK,      /* a task's state word, or a fiber's result */
    XTC__RANK_TIMERS,    /* a loop's wheel */
    XTC__RANK_BACKLOG,   /* a loop's spare stealable tasks */
    XTC__RANK_POOL,      /* slabs, the stacks, a slot table; several at once only at a fork */
    XTC__RANK_LEAF,      /* all else; likewise */
    XTC__RANK_COUNT,
};

typedef struct xtc__spinlock {
    uint32_t held;
} xtc__spinlock_t;

void xtc__spin_contended(xtc__spinlock_t *lock);
void xtc__rank_enter(enum xtc__rank rank);
void xtc__rank_leave(enum xtc__rank rank);
bool xtc__no_lock_held(void);

static inline void xtc__spin_lock(xtc__spinlock_t *lock, enum xtc__rank rank) {
    xtc__runtime_enter();
    if (XTC_DEBUG) {
        xtc__rank_enter(rank);
    }
    if (XTC_UNLIKELY(XTC_SWAP(&lock->held, 1, ACQUIRE) != 0)) {
        xtc__spin_contended(lock);
    }
}

/* For a fast path that makes no call, and so needs no frame. */
static inline bool xtc__spin_try_lock(xtc__spinlock_t *lock, enum xtc__rank rank) {
    bool locked;

    xtc__runtime_enter();
    locked = XTC_SWAP(&lock->held, 1, ACQUIRE) == 0;
    if (XTC_DEBUG && locked) {
        xtc__rank_enter(rank);
    }
    return XTC_LIKELY(locked);
}

static inline void xtc__spin_unlock(xtc__spinlock_t *lock, enum xtc__rank rank) {
    XTC_STORE(&lock->held, 0, RELEASE);
    if (XTC_DEBUG) {
        xtc__rank_leave(rank);
    }
}

/* For an observer that holds a lock of a later rank. It never waits, so it cannot deadlock. */
static inline bool xtc__spin_try_out_of_order(xtc__spinlock_t *lock) {
    return __atomic_exchange_n(&lock->held, 1, __ATOMIC_ACQUIRE) == 0;
}

static inline void xtc__spin_unlock_out_of_order(xtc__spinlock_t *lock) {
    __atomic_store_n(&lock->held, 0, __ATOMIC_RELEASE);
}

XTC_END_DECLS

#endif
