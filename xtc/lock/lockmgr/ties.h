/* Records which fiber owns and which uses each locker, so that its end can clean up after it. */
#ifndef XTC_LOCK_LOCKMGR_TIES_H
#define XTC_LOCK_LOCKMGR_TIES_H

#include "xtc/lock/lockmgr/manager.h"

/* Returns whether `task`, which is NULL for a thread, is the locker's user. */
static inline bool xtc__lm_is_user(const struct xtc__lm_locker *locker,
                                   const struct xtc__task *task) {
    return XTC_LOAD(&locker->user_id, RELAXED) == (task != NULL ? task->id : 0);
}

/* Makes the caller a locker's user, and with `as_owner` its owner too. No lock may be held. */
int xtc__lm_tie(const char *call, xtc_lockmgr_t *mgr, xtc_locker_t token, bool as_owner);

/* Drops the calling fiber's references to any managers that have been destroyed. */
void xtc__lm_forget_destroyed(void);

#endif
