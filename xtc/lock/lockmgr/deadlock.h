/* The lock manager's deadlock check. */
#ifndef XTC_LOCK_LOCKMGR_DEADLOCK_H
#define XTC_LOCK_LOCKMGR_DEADLOCK_H

#include "xtc/lock/lockmgr/manager.h"

/* Fails one wait in each cycle of waits, and returns how many it failed. No lock may be held. */
int xtc__lm_break_cycles(xtc_lockmgr_t *mgr);

#endif
