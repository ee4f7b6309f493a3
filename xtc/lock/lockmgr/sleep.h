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

/*
 * Queues a wait ahead of `before`, and returns the request's result. The partition is locked and
 * stocked; this unlocks it.
 */
int xtc__lm_sleep(const char *call, xtc_lockmgr_t *mgr, const struct xtc__lm_target *target,
                  unsigned mode, struct xtc__list *before, int64_t timeout_ns);

/* As xtc__lock_peek_holders(), for the sleep that has this label: who is in its way. */
int xtc__lm_peek_blockers(const struct xtc__sleep_label *label, uint64_t *out, int cap);

XTC_END_DECLS

#endif
