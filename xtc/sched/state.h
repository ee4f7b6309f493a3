/*
 * A task's state word.
 *
 *     63          32 31       10 9     0
 *     | kill reason | generation | flags |
 *
 * A task that is not PARKED is queued or running, and has one owner: the loop that holds it. Only
 * that owner sets PARKED, once no other thread could resume a stack that is still in use. Whoever
 * clears PARKED becomes the owner and must queue the task. A wake that finds no PARKED sets
 * NOTIFIED instead, and the next attempt to park fails. The word is 0 once the task has ended, and
 * no token has generation 0.
 *
 * The word is also the lock of a process's mailbox, so that a send which wakes, and a receive which
 * parks, each cost one atomic operation. Nobody else changes it while it is LOCKED, and the holder
 * makes its own transition with the store that unlocks.
 *
 * Every transition but the end acquires and releases: a wake or a park with one operation, and a
 * holder with the lock and then the unlock. Each reads the word that the one before wrote, so they
 * form one chain. A task that resumes therefore sees all that its wakers did before they woke it,
 * and a waker sees all that the task did before it parked. A wake writes even when NOTIFIED is set
 * already, or it would be missing from the chain. A relaxed load either guesses a word for a CAS,
 * or finds the task ended, which orders nothing.
 */
#ifndef XTC_SCHED_STATE_H
#define XTC_SCHED_STATE_H

#include "xtc/mem/slots.h"

XTC_BEGIN_DECLS

#define XTC__STATE_PARKED UINT64_C(0x001)
#define XTC__STATE_NOTIFIED UINT64_C(0x002)
#define XTC__STATE_KILLED UINT64_C(0x004)
#define XTC__STATE_DOOMED UINT64_C(0x008) /* the kill overrides masks, hooks and unwinding */
#define XTC__STATE_FIBER UINT64_C(0x010)  /* fixed for the task's life */
#define XTC__STATE_LOCKED UINT64_C(0x020)
/* 0x040 to 0x200 are the mailbox's (xtc/proc/mailbox.h). */

enum { XTC__STATE_GENERATION_SHIFT = 10, XTC__STATE_REASON_SHIFT = 32 };

enum xtc__wake_duty {
    XTC__WAKE_STALE,   /* the task has ended */
    XTC__WAKE_LATCHED, /* it was not parked, so nothing more is owed */
    XTC__WAKE_ENQUEUE, /* the caller now owns it */
};

XTC_INLINE uint64_t xtc__state_initial(uint64_t token, bool is_fiber) {
    return (uint32_t)token << XTC__STATE_GENERATION_SHIFT | (is_fiber ? XTC__STATE_FIBER : 0);
}

XTC_INLINE bool xtc__state_is_of(uint64_t state, uint64_t token) {
    return (uint32_t)state >> XTC__STATE_GENERATION_SHIFT == xtc__token_generation(token);
}

XTC_INLINE int xtc__state_reason(uint64_t state) {
    return (int)(uint32_t)(state >> XTC__STATE_REASON_SHIFT);
}

/* The `kill` argument of a wake. */
XTC_INLINE uint64_t xtc__state_kill(int reason) {
    return (uint64_t)(uint32_t)reason << XTC__STATE_REASON_SHIFT | XTC__STATE_KILLED;
}

/* Waits until the word is seen unlocked, and returns it. */
uint64_t xtc__state_await_unlocked(const uint64_t *word);

XTC_INLINE uint64_t xtc__state_unlocked(const uint64_t *word, uint64_t seen) {
    return XTC_UNLIKELY((seen & XTC__STATE_LOCKED) != 0) ? xtc__state_await_unlocked(word) : seen;
}

/* Locks the word if it is still `seen`, which has no LOCKED. */
XTC_INLINE bool xtc__state_try_lock(uint64_t *word, uint64_t seen) {
    bool locked = XTC_CAS(word, &seen, seen | XTC__STATE_LOCKED, ACQUIRE);

    if (XTC_DEBUG && locked) {
        xtc__rank_enter(XTC__RANK_TASK);
    }
    return locked;
}

/* The owner. Returns the word without LOCKED, to be changed and passed to the unlock. */
XTC_INLINE uint64_t xtc__state_lock(uint64_t *word) {
    uint64_t seen = XTC_LOAD(word, RELAXED) & ~XTC__STATE_LOCKED;

    while (XTC_UNLIKELY(!xtc__state_try_lock(word, seen))) {
        seen = xtc__state_await_unlocked(word);
    }
    return seen;
}

XTC_INLINE void xtc__state_unlock(uint64_t *word, uint64_t state) {
    XTC_STORE(word, state, RELEASE);
    if (XTC_DEBUG) {
        xtc__rank_leave(XTC__RANK_TASK);
    }
}

/* What a wake makes of a word. */
XTC_INLINE uint64_t xtc__state_woken(uint64_t state) {
    return (state & XTC__STATE_PARKED) != 0 ? state & ~XTC__STATE_PARKED
                                            : state | XTC__STATE_NOTIFIED;
}

/* Anyone. `kill` is 0 for a plain wake; an earlier kill keeps its reason. `*seen`: the old word. */
XTC_INLINE enum xtc__wake_duty xtc__state_wake(uint64_t *word, uint64_t token, uint64_t kill,
                                               uint64_t *seen) {
    uint64_t next;

    *seen = XTC_LOAD(word, RELAXED);
    do {
        *seen = xtc__state_unlocked(word, *seen);
        if (XTC_UNLIKELY(!xtc__state_is_of(*seen, token))) {
            return XTC__WAKE_STALE;
        }
        next = xtc__state_woken(*seen);
        if (XTC_UNLIKELY(kill != 0)) {
            next |= (*seen & XTC__STATE_KILLED) != 0 ? kill & XTC__STATE_DOOMED : kill;
        }
    } while (XTC_UNLIKELY(!XTC_CAS(word, seen, next, ACQ_REL)));
    return (*seen & XTC__STATE_PARKED) != 0 ? XTC__WAKE_ENQUEUE : XTC__WAKE_LATCHED;
}

/* The owner. True gives the task up. False: a wake came first, so the owner must queue it again. */
XTC_INLINE bool xtc__state_park(uint64_t *word) {
    uint64_t seen = XTC_LOAD(word, RELAXED);
    uint64_t next;

    do {
        seen = xtc__state_unlocked(word, seen);
        next = (seen & XTC__STATE_NOTIFIED) != 0 ? seen & ~XTC__STATE_NOTIFIED
                                                 : seen | XTC__STATE_PARKED;
    } while (XTC_UNLIKELY(!XTC_CAS(word, &seen, next, ACQ_REL)));
    return (next & XTC__STATE_PARKED) != 0;
}

XTC_END_DECLS

#endif
