/*
 * A wait queue and a number: all that a semaphore, a notify, a barrier, a gate and a condition
 * variable are. Each gives the number its own meaning.
 */
#ifndef XTC_LOCK_COUNTER_H
#define XTC_LOCK_COUNTER_H

#include <xtc_sync.h>

#include "xtc/lock/waitq.h"

XTC_BEGIN_DECLS

/* Under the queue's lock. */
struct xtc__counter {
    struct xtc__waitq queue;
    unsigned value;
    unsigned limit;
    bool destroyed;
};

struct xtc__counter_sleeper {
    struct xtc__sleeper sleeper;
    unsigned wanted;
    bool can_wait;
};

/* Puts things right, under the lock, after a sleeper has given up. */
typedef void (*xtc__counter_left_fn)(struct xtc__counter *counter, struct xtc__picks *picks);

/* `out` points to a handle of any of the public types. */
int xtc__counter_create(const char *call, unsigned value, unsigned limit, void *out);
void xtc__counter_destroy(void *handle);
void xtc__counter_unref(void *handle);

/* Locks it. NULL, for a NULL handle, means XTC_E_INVAL as an error of `call`. */
struct xtc__counter *xtc__counter_lock(const char *call, void *handle);

/* The same for a call that may wait, and so a switch point. NULL leaves the reason in `*rc`. */
struct xtc__counter *xtc__counter_lock_to_wait(const char *call, void *handle,
                                               struct xtc__counter_sleeper *self, int *rc);

/* With the lock, which it releases: waits to be let through. `left` may be NULL. */
int xtc__counter_wait(const char *call, struct xtc__counter *counter,
                      struct xtc__counter_sleeper *self, int64_t timeout_ns,
                      xtc__counter_left_fn left);

/* Under the lock. Lets the oldest sleepers through, at most `max`, and returns how many. */
unsigned xtc__counter_let_through(struct xtc__counter *counter, unsigned max,
                                  struct xtc__picks *picks);

/* The same, and then unlocks and wakes them. Returns XTC_OK. */
int xtc__counter_unlock_letting(struct xtc__counter *counter, unsigned max);

int xtc__counter_value(const char *call, void *handle);

XTC_END_DECLS

#endif
