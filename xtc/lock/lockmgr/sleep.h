#ifndef XTC_LOCK_LOCKMGR_SLEEP_H
#define XTC_LOCK_LOCKMGR_SLEEP_H

#include "xtc/lock/lockmgr/table.h"

XTC_BEGIN_DECLS

/* What a request is about. */
struct xtc__lm_target {
    struct xtc__lm_name name;
    struct xtc__lm_partition *partition;
    struct xtc__lm_locker *locker;
    struct xtc__lm_object *object; /* NULL if nobody holds it */
    struct xtc__lm_hold *own;      /* NULL if the locker does not */
};

/* What a request keeps from its first wait, in case it is passed over and has to be made again. */
struct xtc__lm_patience {
    xtc_locker_t token;
    int64_t deadline_ns;
    uint32_t n_failures; /* the locker's */
    uint8_t n_passed;
};

enum { XTC__LM_ASK_AGAIN = 1 };

/*
 * Queues a wait ahead of `before`, and returns the request's result or XTC__LM_ASK_AGAIN. The
 * partition is locked and stocked; this unlocks it. The caller has a reference to the manager.
 */
int xtc__lm_sleep(const char *call, xtc_lockmgr_t *mgr, const struct xtc__lm_target *target,
                  unsigned mode, struct xtc__list *before, struct xtc__lm_patience *patience);

/* Unlocks the partition for a request that will not wait, having taken back overdue grants. */
void xtc__lm_poll_and_unlock(struct xtc__lm_partition *partition);

XTC_END_DECLS

#endif
