/*
 * The wait queue under every lock, and the only place where a caller sleeps for one.
 *
 * A primitive keeps all its state under the queue's lock. To wake a sleeper it *picks* it under
 * that lock, with a verdict of its own choosing; the unlock then tells those picked. So a waker has
 * let go of the primitive before any sleeper can go on and free it.
 *
 * A sleeper that is killed or times out takes the lock again. If it has been picked by then, the
 * verdict stands. To keep the primitive there for that look, each sleeper holds a reference.
 */
#ifndef XTC_LOCK_WAITQ_H
#define XTC_LOCK_WAITQ_H

#include "xtc/sched/wait.h"

XTC_BEGIN_DECLS

struct xtc__waitq {
    xtc__spinlock_t lock;
    uint32_t n_refs;           /* atomic: one for the primitive's handle, one for each sleeper */
    struct xtc__list sleepers; /* oldest first, through their waiters; or see handoff.h */
};

/* A waiter in a wait queue. It lives on its own stack, perhaps at the start of something larger. */
struct xtc__sleeper {
    struct xtc__waiter waiter; /* set up with xtc__waiter_init() and xtc__sleeper_set_wait() */
    struct xtc__waitq *queue;
    uint32_t verdict; /* under the lock; 0 until it is put on a wake list */
    struct xtc__sleeper *next_to_wake;
    /* The arguments of the lock probes, which do not fire if `kind` is 0. */
    struct xtc__lock_probe {
        int kind; /* an enum xtc__lock_kind */
        int mode;
        uintptr_t lock;
    } probe;
};

/* The `withdraw` of every sleeper's wait. If it succeeds, it returns with the queue's lock held. */
bool xtc__waitq_withdraw(struct xtc__waiter *waiter);

/* The operations of a wait that needs only that. */
extern XTC_HIDDEN const struct xtc__wait_ops xtc__waitq_ops;

/* Describes the wait of a sleeper that has no blockers to name, and fires no lock probe. */
static inline void xtc__sleeper_set_wait(struct xtc__sleeper *sleeper, xtc_waits_for_t kind,
                                         uintptr_t object) {
    sleeper->waiter.wait = (struct xtc__wait_desc){kind, &xtc__waitq_ops, object, 0};
    sleeper->probe.kind = 0;
}

/* Those picked in one hold of the lock, in order. Start it zeroed. */
struct xtc__wake_list {
    struct xtc__sleeper *first, *last;
};

static inline void xtc__waitq_init(struct xtc__waitq *queue) {
    queue->lock.held = 0;
    queue->n_refs = 1;
    xtc__list_init(&queue->sleepers);
}

static inline void xtc__waitq_lock(struct xtc__waitq *queue) {
    xtc__spin_lock(&queue->lock, XTC__RANK_WAITQ);
}

static inline void xtc__waitq_unlock(struct xtc__waitq *queue) {
    xtc__spin_unlock(&queue->lock, XTC__RANK_WAITQ);
}

static inline struct xtc__sleeper *xtc__sleeper_of(struct xtc__list *link) {
    return XTC_CONTAINER_OF(link, struct xtc__sleeper, waiter.link);
}

/* Under the lock. The oldest sleeper, or NULL. */
static inline struct xtc__sleeper *xtc__waitq_first(struct xtc__waitq *queue) {
    return xtc__list_empty(&queue->sleepers) ? NULL : xtc__sleeper_of(queue->sleepers.next);
}

/* Under the lock. `verdict` is not 0. It leaves the sleeper's link as it is. */
static inline void xtc__wake_list_add(struct xtc__wake_list *wakes, struct xtc__sleeper *sleeper,
                                      uint32_t verdict) {
    XTC_ASSERT(verdict != 0 && sleeper->verdict == 0);
    sleeper->verdict = verdict;
    sleeper->next_to_wake = NULL;
    *(wakes->first != NULL ? &wakes->last->next_to_wake : &wakes->first) = sleeper;
    wakes->last = sleeper;
}

/* The usual pick, which also takes the sleeper out of its list. */
static inline void xtc__wake_list_unlink_and_add(struct xtc__wake_list *wakes,
                                                 struct xtc__sleeper *sleeper, uint32_t verdict) {
    xtc__list_remove(&sleeper->waiter.link);
    xtc__wake_list_add(wakes, sleeper, verdict);
}

/* With no lock held. */
void xtc__wake_list_send(const struct xtc__wake_list *wakes);

static inline void xtc__waitq_unlock_and_wake(struct xtc__waitq *queue,
                                              const struct xtc__wake_list *wakes) {
    xtc__waitq_unlock(queue);
    if (wakes->first != NULL) {
        xtc__wake_list_send(wakes);
    }
}

/* The same, having picked out every sleeper. */
void xtc__waitq_unlock_and_wake_all(struct xtc__waitq *queue, uint32_t verdict);

/*
 * Call it with the lock, and with the sleeper linked into `sleepers` or into another list that
 * the lock guards.
 *
 * XTC_OK: it was picked, and the lock is released. XTC_E_AGAIN or XTC_E_ABORTED: the sleeper is
 * unlinked and the lock is held again, so that the caller can let those behind it go on. The caller
 * then unlocks and calls xtc__wait_fail().
 */
int xtc__waitq_sleep(struct xtc__waitq *queue, struct xtc__sleeper *sleeper, int64_t deadline_ns);

/* For a primitive that can be destroyed under its sleepers: taken before a sleep. */
static inline void xtc__waitq_ref(struct xtc__waitq *queue) {
    (void)XTC_FETCH_ADD(&queue->n_refs, 1, RELAXED);
}

/* With no lock held. True for the last reference, whose holder frees the primitive. */
static inline bool xtc__waitq_unref(struct xtc__waitq *queue) {
    return XTC_FETCH_SUB(&queue->n_refs, 1, ACQ_REL) == 1;
}

/*
 * xtc__checkpoint_slow() for a caller that has a reference to `object`. Unless the result is
 * XTC_OK, `unref(object)` has dropped it; also if a kill ends the fiber.
 */
int xtc__checkpoint_holding(const char *call, struct xtc__task *task, void (*unref)(void *object),
                            void *object);

/* The same for a primitive that others may destroy meanwhile. It takes the reference itself. */
int xtc__waitq_checkpoint(const char *call, struct xtc__task *task, struct xtc__waitq *queue,
                          void (*unref)(void *queue));

XTC_END_DECLS

#endif
