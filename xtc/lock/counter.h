/*
 * A wait queue and a number: all that a semaphore, a notify, a barrier, a gate and a condition
 * variable are. Each gives the number its own meaning.
 */
#ifndef XTC_LOCK_COUNTER_H
#define XTC_LOCK_COUNTER_H

#include <xtc_sync.h>

#include "xtc/lock/handoff.h"

XTC_BEGIN_DECLS

/* Under the queue's lock. */
struct xtc__counter {
    struct xtc__waitq queue;
    unsigned value;
    unsigned limit;
    unsigned n_waiting; /* kept only by a semaphore and a notify */
    bool destroyed;
};

struct xtc__counter_sleeper {
    struct xtc__contender contender;
    unsigned wanted;
    bool can_wait;
};

enum xtc__counter_result { XTC__COUNTER_THROUGH, XTC__COUNTER_GONE };

/* All are called under the lock. */
struct xtc__counter_rules {
    struct xtc__handoff_rules handoff;
    void (*left)(struct xtc__counter *counter); /* a sleeper has given up; may be NULL */
};

static inline struct xtc__counter *xtc__counter_of(struct xtc__waitq *queue) {
    return XTC_CONTAINER_OF(queue, struct xtc__counter, queue);
}

/* `out` points to a handle of any of the public types. */
int xtc__counter_create(const char *call, unsigned value, unsigned limit, void *out);
void xtc__counter_destroy(void *handle);
void xtc__counter_unref(void *handle);

/* Locks it. NULL, for a NULL handle, means XTC_E_INVAL as an error of `call`. */
struct xtc__counter *xtc__counter_lock(const char *call, void *handle);

/* The same for a call that may wait, and so a switch point. NULL leaves the reason in `*rc`. */
struct xtc__counter *xtc__counter_lock_to_wait(const char *call, void *handle,
                                               struct xtc__counter_sleeper *self, int *rc);

/* With the lock, which it releases: waits to be let through. */
int xtc__counter_wait(const char *call, struct xtc__counter *counter,
                      struct xtc__counter_sleeper *self, int64_t timeout_ns,
                      const struct xtc__counter_rules *rules);

/* Releases the lock, having let every sleeper through for good if `opens`. Returns XTC_OK. */
int xtc__counter_unlock(struct xtc__counter *counter, bool opens);

int xtc__counter_value(const char *call, void *handle);

XTC_END_DECLS

#endif
