#ifndef XTC_LOCK_LOCKMGR_SLEEP_H
#define XTC_LOCK_LOCKMGR_SLEEP_H

#include "xtc/lock/lockmgr/manager.h"

XTC_BEGIN_DECLS

/*
 * Queues `wait` before the node `before` and sees it through. The caller has set its partition,
 * object, locker, own hold and mode. The partition is locked and stocked, and ends up unlocked.
 */
int xtc__lm_sleep(const char *call, xtc_lockmgr_t *mgr, struct xtc__lm_wait *wait,
                  struct xtc__list *before, const void *obj, int64_t timeout_ns);

XTC_END_DECLS

#endif
