/*
 * A task's state word.
 *
 *     63          32 31        8 7     0
 *     | kill reason | generation | flags |
 *
 * A task that is not PARKED is queued or running, and has one owner: the loop that holds it. Only
 * that owner sets PARKED, once the task is off its stack. Whoever clears PARKED becomes the owner
 * and must queue the task. A wake that finds no PARKED sets NOTIFIED instead, and the next attempt
 * to park fails. The word is 0 once the task has ended, and no token has generation 0.
 *
 * Every transition is an acquire-release read-modify-write, so a task that resumes sees all that
 * its wakers did before they woke it, and a waker sees all that the task did before it parked.
 */
#ifndef XTC_SCHED_STATE_H
#define XTC_SCHED_STATE_H

#include "xtc/mem/slots.h"

#define XTC__STATE_PARKED UINT64_C(1)
#define XTC__STATE_NOTIFIED UINT64_C(2)
#define XTC__STATE_KILLED UINT64_C(4)
#define XTC__STATE_DOOMED UINT64_C(8) /* the kill overrides masks, hooks and unwinding */
#define XTC__STATE_FIBER UINT64_C(16) /* fixed for the task's life */

enum { XTC__STATE_GENERATION_SHIFT = 8, XTC__STATE_REASON_SHIFT = 32 };

enum xtc__wake_duty {
    XTC__WAKE_STALE,   /* the task has ended */
    XTC__WAKE_LATCHED, /* it was not parked, so nothing more is owed */
    XTC__WAKE_ENQUEUE, /* the caller now owns it */
};

XTC_INLINE uint64_t xtc__state_initial(uint64_t token, bool is_fiber) {
    return (uint64_t)xtc__token_generation(token) << XTC__STATE_GENERATION_SHIFT |
           (is_fiber ? XTC__STATE_FIBER : 0);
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

/* Anyone. `kill` is 0 for a plain wake; an earlier kill keeps its reason. `*seen` is the old word.
 */
XTC_INLINE enum xtc__wake_duty xtc__state_wake(uint64_t *word, uint64_t token, uint64_t kill,
                                               uint64_t *seen) {
    uint64_t next;

    *seen = XTC_LOAD(word, RELAXED);
    do {
        if (XTC_UNLIKELY(!xtc__state_is_of(*seen, token))) {
            return XTC__WAKE_STALE;
        }
        next = (*seen & XTC__STATE_PARKED) != 0 ? *seen & ~XTC__STATE_PARKED
                                                : *seen | XTC__STATE_NOTIFIED;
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
        next = (seen & XTC__STATE_NOTIFIED) != 0 ? seen & ~XTC__STATE_NOTIFIED
                                                 : seen | XTC__STATE_PARKED;
    } while (XTC_UNLIKELY(!XTC_CAS(word, &seen, next, ACQ_REL)));
    return (next & XTC__STATE_PARKED) != 0;
}

/* The owner, before the task looks at what it waits for: earlier wakes are then accounted for. */
XTC_INLINE void xtc__state_clear_notified(uint64_t *word) {
    if (XTC_UNLIKELY((XTC_LOAD(word, RELAXED) & XTC__STATE_NOTIFIED) != 0)) {
        (void)XTC_FETCH_AND(word, ~XTC__STATE_NOTIFIED, ACQ_REL);
    }
}

#endif
