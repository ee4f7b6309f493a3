/*
 * The spinlock that protects the library's own short critical sections, and the lock order. A
 * zeroed spinlock is unlocked. No spinlock may be held while a task parks or while user code runs.
 */
#ifndef XTC_BASE_SPINLOCK_H
#define XTC_BASE_SPINLOCK_H

#include "platforms/cpu/sanitizer.h"
#include "xtc/base/check.h"
#include "xtc/base/thread.h"

XTC_BEGIN_DECLS

/*
 * The lock order, which debug builds check: a thread may take only locks of a later rank than those
 * that it already holds. The comments give the cases in which it may hold several of one rank.
 */
enum xtc__rank {
    XTC__RANK_REGISTRY, /* the list of loops */
    XTC__RANK_OWNED,    /* a loop's owned tasks; several only under the registry's lock */
    XTC__RANK_WAITQ,    /* a wait queue or a registry; a condition and the lock manager nest them */
    XTC__RANK_RELATIONS, /* a process's links and monitors; two are taken in address order */
    XTC__RANK_TASK,      /* a task's state word, or a fiber's result */
    XTC__RANK_TIMERS,    /* a loop's timer wheel */
    XTC__RANK_BACKLOG,   /* the stealable tasks that do not fit in a loop's steal queue */
    XTC__RANK_POOL,      /* slabs, stacks, slot tables; several only at a fork or a slab trim */
    XTC__RANK_LEAF,      /* every other lock; several only at a fork */
    XTC__RANK_COUNT,
};

typedef struct xtc__spinlock {
    uint32_t held;
} xtc__spinlock_t;

/* The slow path of xtc__spin_lock(). It returns with the lock held. */
void xtc__spin_contended(xtc__spinlock_t *lock);

/* Debug builds use these to track the calling thread's spinlocks. Other builds count none. */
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
    xtc__tsan_acquire(lock);
}

/*
 * Takes the lock if it is free, and returns whether it did. It calls no function, so a fast path
 * that uses it needs no stack frame.
 */
static inline bool xtc__spin_try_lock(xtc__spinlock_t *lock, enum xtc__rank rank) {
    bool locked;

    xtc__runtime_enter();
    locked = XTC_SWAP(&lock->held, 1, ACQUIRE) == 0;
    if (XTC_UNLIKELY(!locked)) {
        return false;
    }
    if (XTC_DEBUG) {
        xtc__rank_enter(rank);
    }
    xtc__tsan_acquire(lock);
    return true;
}

static inline void xtc__spin_unlock(xtc__spinlock_t *lock, enum xtc__rank rank) {
    xtc__tsan_release(lock);
    XTC_STORE(&lock->held, 0, RELEASE);
    if (XTC_DEBUG) {
        xtc__rank_leave(rank);
    }
}

/*
 * Tries to take a lock against the lock order, for inspection code that already holds a lock of a
 * later rank. It never waits, so it cannot deadlock. Use xtc__spin_unlock_out_of_order() after it.
 */
static inline bool xtc__spin_try_out_of_order(xtc__spinlock_t *lock) {
    if (__atomic_exchange_n(&lock->held, 1, __ATOMIC_ACQUIRE) != 0) {
        return false;
    }
    xtc__tsan_acquire(lock);
    return true;
}

static inline void xtc__spin_unlock_out_of_order(xtc__spinlock_t *lock) {
    xtc__tsan_release(lock);
    __atomic_store_n(&lock->held, 0, __ATOMIC_RELEASE);
}

/* Drops one of an object's references, and returns true if that was the last. */
#define XTC_UNREF(count)                                                                           \
    (xtc__tsan_release(count),                                                                     \
     XTC_FETCH_SUB(count, 1, ACQ_REL) == 1 && (xtc__tsan_acquire(count), true))

XTC_END_DECLS

#endif
