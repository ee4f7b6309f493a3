/* The waiting of a request that cannot be granted at once. */
#ifndef XTC_LOCK_LOCKMGR_SLEEP_H
#define XTC_LOCK_LOCKMGR_SLEEP_H

#include "xtc/lock/lockmgr/table.h"

/* The object and the locker of a request, as found with the partition locked. */
struct xtc__lm_target {
    struct xtc__lm_name name;
    struct xtc__lm_partition *partition;
    struct xtc__lm_locker *locker;
    struct xtc__lm_object *object; /* NULL if nobody holds the object */
    struct xtc__lm_hold *own;      /* the locker's hold on the object, or NULL */
};

/* What a request keeps from its first wait, in case it is passed over and must be made again. */
struct xtc__lm_retry {
    xtc_locker_t token;
    int64_t deadline_ns;
    uint32_t n_failures; /* the locker's count when the request first waited */
    uint8_t n_passed;
};

enum { XTC__LM_ASK_AGAIN = 1 };

/*
 * Queues a wait ahead of `before` and sleeps. Returns the request's result, or XTC__LM_ASK_AGAIN if
 * it was passed over. Call it with the partition's lock, which it releases. The partition must have
 * a spare hold, and the caller must have a reference to the manager.
 */
int xtc__lm_sleep(const char *call, xtc_lockmgr_t *mgr, const struct xtc__lm_target *target,
                  unsigned mode, struct xtc__list *before, struct xtc__lm_retry *retry);

/* Takes back any overdue offers and unlocks the partition, for a request that will not wait. */
void xtc__lm_poll_and_unlock(struct xtc__lm_partition *partition);

#endif
