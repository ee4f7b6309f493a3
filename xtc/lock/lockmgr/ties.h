/* What ties lockers to the fibers that own and use them. */
#ifndef XTC_LOCK_LOCKMGR_TIES_H
#define XTC_LOCK_LOCKMGR_TIES_H

#include "xtc/lock/lockmgr/manager.h"

XTC_BEGIN_DECLS

/* `task` is NULL for a thread. */
static inline bool xtc__lm_is_user(const struct xtc__lm_locker *locker,
                                   const struct xtc__task *task) {
    return XTC_LOAD(&locker->user_id, RELAXED) == (task != NULL ? task->id : 0);
}

/* Makes the caller a locker's user, and perhaps its owner. With no lock held. */
int xtc__lm_tie(const char *call, xtc_lockmgr_t *mgr, xtc_locker_t token, bool as_owner);

/* Lets go of the destroyed managers to which the calling fiber has ties. */
void xtc__lm_forget_destroyed(void);

XTC_END_DECLS

#endif
