/*
 * A wait queue with a number. The semaphore, the notify, the barrier, the gate and the condition
 * variable are each one of these, and each gives `value` and `limit` its own meaning.
 */
#ifndef XTC_LOCK_COUNTER_H
#define XTC_LOCK_COUNTER_H

#include <xtc_sync.h>

#include "xtc/lock/handoff.h"

/* The queue's lock protects the other fields. */
struct xtc__counter {
    struct xtc__waitq queue;
    unsigned value;
    unsigned limit;
    unsigned n_waiting; /* waiters with no offer; only a semaphore and a notify count them */
    bool destroyed;
    bool began_above_0; /* such a semaphore limits something, and one that began at 0 signals */
};

struct xtc__counter_sleeper {
    struct xtc__contender contender;
    unsigned wanted; /* the number of units that it asks of a semaphore or a notify */
    bool can_wait;   /* the result of xtc__waiter_init() */
};

/* What a waiter is woken with: it may go on, or the counter has been destroyed. */
enum xtc__counter_result { XTC__COUNTER_THROUGH, XTC__COUNTER_GONE };

/* What each kind of counter provides. The functions are called with the queue's lock held. */
struct xtc__counter_rules {
    struct xtc__handoff_rules handoff;
    void (*left)(struct xtc__counter *counter); /* called when a wait has failed; may be NULL */
};

static inline struct xtc__counter *xtc__counter_of(struct xtc__waitq *queue) {
    return XTC_CONTAINER_OF(queue, struct xtc__counter, queue);
}

/* `out` points to a handle of one of the public types, such as `xtc_sem_t *`. */
int xtc__counter_create(const char *call, unsigned value, unsigned limit, void *out);
void xtc__counter_destroy(void *handle);
void xtc__counter_unref(void *handle);

/*
 * Locks and returns the counter behind a handle. For a NULL handle, it returns NULL and sets
 * XTC_E_INVAL as the last error of `call`.
 */
struct xtc__counter *xtc__counter_lock(const char *call, void *handle);

/*
 * Begins a call that may wait: sets up `self`, runs the checkpoint, which may switch fibers, and
 * then locks and returns the counter. On failure it returns NULL, with the error in `*rc`.
 */
struct xtc__counter *xtc__counter_lock_to_wait(const char *call, void *handle,
                                               struct xtc__counter_sleeper *self, int *rc);

/*
 * Waits until the caller is let through, and returns the result of `call`. It may act on a kill.
 * Call it with the queue's lock, which it releases.
 */
int xtc__counter_wait(const char *call, struct xtc__counter *counter,
                      struct xtc__counter_sleeper *self, int64_t timeout_ns,
                      const struct xtc__counter_rules *rules);

/*
 * Releases the queue's lock and returns XTC_OK. With `opens`, it first lets every waiter through,
 * as a final result that is not taken back.
 */
int xtc__counter_unlock(struct xtc__counter *counter, bool opens);

int xtc__counter_value(const char *call, void *handle);

#endif
