/*
 * The wait queue, on which every lock and every other synchronisation primitive is built.
 *
 * The queue's spinlock also protects all the state of the primitive. A caller that has to wait is a
 * *sleeper*. To wake one, a waker puts it on a *wake list* while it holds the lock, and gives it a
 * *verdict*, which is any value other than 0. The sleepers on the list are woken only after the
 * lock has been released. So the waker has finished with the primitive before any of them can run
 * and free it.
 *
 * A sleeper that is killed or times out takes the lock again, in order to withdraw. If it has a
 * verdict by then, the verdict stands. The primitive must still exist at that point, so if it can
 * be destroyed while it has sleepers, each of them holds a reference to it.
 */
#ifndef XTC_LOCK_WAITQ_H
#define XTC_LOCK_WAITQ_H

#include "xtc/sched/wait.h"

XTC_BEGIN_DECLS

struct xtc__waitq {
    xtc__spinlock_t lock;
    uint32_t n_refs; /* atomic: one for the primitive's handle, one for each sleeper */
    /* The sleepers, oldest first. A queue that uses handoff.h links its groups here instead. */
    struct xtc__list sleepers;
};

/*
 * A waiter in a wait queue. It lives on the stack of the fiber or thread that waits, and may be the
 * first member of a larger struct.
 */
struct xtc__sleeper {
    struct xtc__waiter waiter; /* set up with xtc__waiter_init() and xtc__sleeper_set_wait() */
    struct xtc__waitq *queue;
    uint32_t verdict; /* protected by the queue's lock; 0 until it is put on a wake list */
    struct xtc__sleeper *next_to_wake;
    /* The arguments of the lock probes, which do not fire if `kind` is 0. */
    struct xtc__lock_probe {
        int kind; /* an enum xtc__lock_kind */
        int mode;
        uintptr_t lock;
    } probe;
};

/*
 * The `withdraw` operation of every sleeper's wait. If it returns true, the sleeper has been
 * unlinked and the queue's lock is held. It returns false, unlocked, if the sleeper has a verdict.
 */
bool xtc__waitq_withdraw(struct xtc__waiter *waiter);

/* Wait operations that consist only of xtc__waitq_withdraw(). */
extern XTC_HIDDEN const struct xtc__wait_ops xtc__waitq_ops;

/* Describes a wait for which inspection names no blocking tasks, and no lock probe fires. */
static inline void xtc__sleeper_set_wait(struct xtc__sleeper *sleeper, xtc_waits_for_t kind,
                                         uintptr_t object) {
    sleeper->waiter.wait = (struct xtc__wait_desc){kind, &xtc__waitq_ops, object, 0};
    sleeper->probe.kind = 0;
}

/* The sleepers to wake once the lock is released, in the order of adding. Initialise it to zero. */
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

/* Returns the oldest sleeper, or NULL. The queue's lock must be held. */
static inline struct xtc__sleeper *xtc__waitq_first(struct xtc__waitq *queue) {
    return xtc__list_empty(&queue->sleepers) ? NULL : xtc__sleeper_of(queue->sleepers.next);
}

/*
 * Gives a sleeper its verdict, which must not be 0, and puts it on the wake list. The sleeper stays
 * linked wherever it was. The queue's lock must be held.
 */
static inline void xtc__wake_list_add(struct xtc__wake_list *wakes, struct xtc__sleeper *sleeper,
                                      uint32_t verdict) {
    XTC_ASSERT(verdict != 0 && sleeper->verdict == 0);
    sleeper->verdict = verdict;
    sleeper->next_to_wake = NULL;
    *(wakes->first != NULL ? &wakes->last->next_to_wake : &wakes->first) = sleeper;
    wakes->last = sleeper;
}

/* Unlinks a sleeper and puts it on the wake list. The queue's lock must be held. */
static inline void xtc__wake_list_unlink_and_add(struct xtc__wake_list *wakes,
                                                 struct xtc__sleeper *sleeper, uint32_t verdict) {
    xtc__list_remove(&sleeper->waiter.link);
    xtc__wake_list_add(wakes, sleeper, verdict);
}

/* Wakes the sleepers on the list. Call it only after releasing their queue's lock. */
void xtc__wake_list_send(const struct xtc__wake_list *wakes);

static inline void xtc__waitq_unlock_and_wake(struct xtc__waitq *queue,
                                              const struct xtc__wake_list *wakes) {
    xtc__waitq_unlock(queue);
    if (wakes->first != NULL) {
        xtc__wake_list_send(wakes);
    }
}

/* Gives every sleeper `verdict`, releases the queue's lock, and wakes them all. */
void xtc__waitq_unlock_and_wake_all(struct xtc__waitq *queue, uint32_t verdict);

/*
 * Releases the queue's lock and waits to be woken. The caller must hold the lock, and must have
 * linked the sleeper into `sleepers` or into another list that the lock protects.
 *
 * XTC_OK means that the sleeper has a verdict, and the lock is not held. Any other result is a
 * failure of xtc__wait(). The sleeper has then been unlinked and the lock is held again, so that
 * the caller can wake any sleepers that it was holding up. The caller then unlocks and calls
 * xtc__wait_fail().
 */
int xtc__waitq_sleep(struct xtc__waitq *queue, struct xtc__sleeper *sleeper, int64_t deadline_ns);

/* Takes a reference to the primitive, so that it survives a destroy while the caller sleeps. */
static inline void xtc__waitq_ref(struct xtc__waitq *queue) {
    (void)XTC_FETCH_ADD(&queue->n_refs, 1, RELAXED);
}

/*
 * Drops a reference. Returns true if it was the last, and the caller must then free the primitive.
 * So the queue's lock must not be held, unless the caller has another reference.
 */
static inline bool xtc__waitq_unref(struct xtc__waitq *queue) {
    return XTC_UNREF(&queue->n_refs);
}

/*
 * Runs xtc__checkpoint_slow() for a caller that has a reference to `object`. On XTC_OK the caller
 * still has the reference. If the checkpoint fails, or a kill ends the fiber, `unref(object)` is
 * called to drop it.
 */
int xtc__checkpoint_holding(const char *call, struct xtc__task *task, void (*unref)(void *object),
                            void *object);

/*
 * Takes a reference to the queue and calls xtc__checkpoint_holding(). The checkpoint may yield, and
 * another task could destroy the primitive meanwhile. On XTC_OK the caller has the reference.
 */
int xtc__waitq_checkpoint(const char *call, struct xtc__task *task, struct xtc__waitq *queue,
                          void (*unref)(void *queue));

XTC_END_DECLS

#endif
