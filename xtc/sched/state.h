/*
 * A task's state word. Every bit of it, and every change to it, is defined here.
 *
 *     63          32 31       10 9     0
 *     | kill reason | generation | flags |
 *
 * A task that is not PARKED is queued or running. It then has one *owner*: the thread of the loop
 * that has it. Only the owner sets PARKED, and only once another thread could safely resume the
 * task's stack. Whoever clears PARKED becomes the owner, and must queue the task. A wake that finds
 * the task not parked sets NOTIFIED instead, so that the task checks its condition again before
 * it sleeps. The word is
 * 0 once the task has ended; no token has generation 0.
 *
 * The word is also the lock of a process's mailbox. So a send that wakes the receiver costs one
 * atomic operation, and so does a receiver's park. Nobody else changes the word while it is
 * LOCKED. The holder works out the next value, and stores it to unlock.
 *
 * Ordering: every change but the last both acquires and releases, with one compare-and-swap or
 * with a lock and an unlock. Each reads the value that the one before it wrote, so the changes form
 * a chain. A task that resumes therefore sees all that its wakers did before they woke it, and a
 * waker sees all that the task did before it parked. A wake writes the word even if NOTIFIED is
 * already set, so that it joins the chain. A relaxed load only guesses the value for a
 * compare-and-swap, or finds that the task has ended, which needs no ordering.
 */
#ifndef XTC_SCHED_STATE_H
#define XTC_SCHED_STATE_H

#include "xtc/mem/slots.h"

XTC_BEGIN_DECLS

#define XTC__STATE_PARKED UINT64_C(0x001)
#define XTC__STATE_NOTIFIED UINT64_C(0x002)
#define XTC__STATE_KILLED UINT64_C(0x004)
#define XTC__STATE_KILL_FORCED UINT64_C(0x008) /* the kill overrides masks, hooks and unwinding */
#define XTC__STATE_FIBER UINT64_C(0x010)       /* it has a stack when it runs; never changes */
#define XTC__STATE_LOCKED UINT64_C(0x020)

/* These are set only for a process (xtc/proc/mailbox.h). */
#define XTC__STATE_MAIL_OPEN UINT64_C(0x040)      /* it accepts messages, so its pid is live */
#define XTC__STATE_MAIL_WANTED UINT64_C(0x080)    /* the next message must wake it */
#define XTC__STATE_MAIL_BLOCKED UINT64_C(0x100)   /* senders are waiting for room */
#define XTC__STATE_MAIL_WATERMARK UINT64_C(0x200) /* it has a watermark callback; never changes */

enum { XTC__STATE_GENERATION_SHIFT = 10, XTC__STATE_REASON_SHIFT = 32 };

/* ---- Reading a value ---- */

static inline bool xtc__state_is_of(uint64_t state, uint64_t token) {
    return (uint32_t)state >> XTC__STATE_GENERATION_SHIFT == xtc__token_generation(token);
}

static inline int xtc__state_reason(uint64_t state) {
    return (int)(uint32_t)(state >> XTC__STATE_REASON_SHIFT);
}

/*
 * Whether the process is parked in a wait that mail ends. A sender that wakes it may then append
 * straight to the receiver's `own` list.
 */
static inline bool xtc__state_is_parked_for_mail(uint64_t state) {
    const uint64_t both = XTC__STATE_MAIL_WANTED | XTC__STATE_PARKED;

    return (state & both) == both;
}

/* ---- The start and the end. Only the task's creator or owner calls these. ---- */

/* `flags` are among FIBER, MAIL_OPEN and MAIL_WATERMARK. */
static inline void xtc__state_begin(uint64_t *word, uint64_t token, uint64_t flags) {
    XTC_STORE(word, (uint32_t)token << XTC__STATE_GENERATION_SHIFT | flags, RELEASE);
}

/* Nobody else locks the word of a task that is neither parked nor has an open mailbox. */
static inline void xtc__state_end(uint64_t *word) {
    XTC_ASSERT((XTC_PEEK(word) & (XTC__STATE_PARKED | XTC__STATE_MAIL_OPEN)) == 0);
    XTC_STORE(word, 0, RELAXED);
}

/* ---- Locking ---- */

/* Waits until the word is seen unlocked, and returns it. */
uint64_t xtc__state_await_unlocked(const uint64_t *word);

static inline uint64_t xtc__state_unlocked(const uint64_t *word, uint64_t seen) {
    return XTC_UNLIKELY((seen & XTC__STATE_LOCKED) != 0) ? xtc__state_await_unlocked(word) : seen;
}

/* Locks the word if it is still `seen`. */
static inline bool xtc__state_try_lock(uint64_t *word, uint64_t seen) {
    bool locked;

    XTC_ASSERT((seen & XTC__STATE_LOCKED) == 0);
    locked = XTC_CAS(word, &seen, seen | XTC__STATE_LOCKED, ACQUIRE);
    if (XTC_DEBUG && locked) {
        xtc__rank_enter(XTC__RANK_TASK);
    }
    return locked;
}

/*
 * Locks the word, for the task's owner. Returns the value without LOCKED, to be changed and passed
 * to xtc__state_unlock().
 */
static inline uint64_t xtc__state_lock(uint64_t *word) {
    uint64_t seen = XTC_LOAD(word, RELAXED) & ~XTC__STATE_LOCKED;

    while (XTC_UNLIKELY(!xtc__state_try_lock(word, seen))) {
        seen = xtc__state_await_unlocked(word);
    }
    XTC_ASSERT(seen != 0 && (seen & XTC__STATE_PARKED) == 0);
    return seen;
}

/*
 * Locks the word for an owner that is about to check whether it must park. Taking the lock shows
 * the owner all that earlier wakers did, so the result has NOTIFIED cleared. It has MAIL_WANTED
 * cleared too, which the owner sets again if it parks for mail.
 */
static inline uint64_t xtc__state_lock_to_park(uint64_t *word) {
    return xtc__state_lock(word) & ~(XTC__STATE_NOTIFIED | XTC__STATE_MAIL_WANTED);
}

static inline void xtc__state_unlock(uint64_t *word, uint64_t state) {
    XTC_ASSERT((XTC_PEEK(word) & XTC__STATE_LOCKED) != 0 && (state & XTC__STATE_LOCKED) == 0);
    XTC_ASSERT((state & XTC__STATE_PARKED) == 0 || (state & XTC__STATE_NOTIFIED) == 0);
    XTC_STORE(word, state, RELEASE);
    if (XTC_DEBUG) {
        xtc__rank_leave(XTC__RANK_TASK);
    }
}

/* ---- Changes that the holder of the lock makes. Each returns the value to unlock with. ---- */

static inline uint64_t xtc__state_parked(uint64_t state) {
    return state | XTC__STATE_PARKED;
}

static inline uint64_t xtc__state_wanting_mail(uint64_t state) {
    return state | XTC__STATE_MAIL_WANTED;
}

static inline uint64_t xtc__state_woken(uint64_t state) {
    return (state & XTC__STATE_PARKED) != 0 ? state & ~XTC__STATE_PARKED
                                            : state | XTC__STATE_NOTIFIED;
}

/* A message has come for a process that wanted one. */
static inline uint64_t xtc__state_woken_by_mail(uint64_t state) {
    return xtc__state_woken(state & ~XTC__STATE_MAIL_WANTED);
}

/*
 * Does what xtc__state_woken_by_mail() does, in fewer instructions, if the process is known to be
 * parked.
 */
static inline uint64_t xtc__state_unparked_by_mail(uint64_t state) {
    return state & ~(XTC__STATE_MAIL_WANTED | XTC__STATE_PARKED);
}

static inline uint64_t xtc__state_with_blocked_senders(uint64_t state, bool has_any) {
    return has_any ? state | XTC__STATE_MAIL_BLOCKED : state & ~XTC__STATE_MAIL_BLOCKED;
}

static inline uint64_t xtc__state_mailbox_closed(uint64_t state) {
    return state & ~XTC__STATE_MAIL_OPEN;
}

/* ---- Changes without the lock ---- */

/* Builds the `kill` argument of xtc__state_wake(). */
static inline uint64_t xtc__state_kill(int reason) {
    return (uint64_t)(uint32_t)reason << XTC__STATE_REASON_SHIFT | XTC__STATE_KILLED;
}

static inline uint64_t xtc__state_forced_kill(int reason) {
    return xtc__state_kill(reason) | XTC__STATE_KILL_FORCED;
}

enum xtc__wake_duty {
    XTC__WAKE_STALE,   /* the task has ended */
    XTC__WAKE_LATCHED, /* it was not parked, so the caller has nothing more to do */
    XTC__WAKE_ENQUEUE, /* the caller now owns the task, and must queue it */
};

/*
 * Wakes the task that has `token`, from any thread. `kill` is 0 for a plain wake. A second kill
 * keeps the reason of the first. `*seen` receives the word's previous value.
 */
static inline enum xtc__wake_duty xtc__state_wake(uint64_t *word, uint64_t token, uint64_t kill,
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
            next |= (*seen & XTC__STATE_KILLED) != 0 ? kill & XTC__STATE_KILL_FORCED : kill;
        }
    } while (XTC_UNLIKELY(!XTC_CAS(word, seen, next, ACQ_REL)));
    return (*seen & XTC__STATE_PARKED) != 0 ? XTC__WAKE_ENQUEUE : XTC__WAKE_LATCHED;
}

/*
 * Tries to park the task, for its owner. True means that the task is parked, and is no longer the
 * caller's. False means that a wake came first, so the caller must queue the task again.
 */
static inline bool xtc__state_park(uint64_t *word) {
    uint64_t seen = XTC_LOAD(word, RELAXED);
    uint64_t next;

    do {
        seen = xtc__state_unlocked(word, seen);
        XTC_ASSERT(seen != 0 && (seen & XTC__STATE_PARKED) == 0);
        next = (seen & XTC__STATE_NOTIFIED) != 0 ? seen & ~XTC__STATE_NOTIFIED
                                                 : xtc__state_parked(seen);
    } while (XTC_UNLIKELY(!XTC_CAS(word, &seen, next, ACQ_REL)));
    return (next & XTC__STATE_PARKED) != 0;
}

XTC_END_DECLS

#endif
