#ifndef XTC_LOCK_LOCKMGR_DEADLOCK_H
#define XTC_LOCK_LOCKMGR_DEADLOCK_H

#include "xtc/lock/lockmgr/manager.h"

XTC_BEGIN_DECLS

/* Breaks every cycle, and returns the number of victims. No lock may be held. */
int xtc__lm_break_cycles(xtc_lockmgr_t *mgr);

XTC_END_DECLS

#endif
