/* What xtc_select() needs of a future. Only the user of the future's handle may call these. */
#ifndef XTC_LOCK_FUTURE_FUTURE_H
#define XTC_LOCK_FUTURE_FUTURE_H

#include <xtc_future.h>

#include "xtc/sched/wait.h"

/*
 * Has the future claim `waiter` and grant it `value` when it becomes ready. Returns false, and does
 * nothing, if it is ready already.
 */
bool xtc__future_add_waiter(xtc_future_t *future, struct xtc__waiter *waiter, uint32_t value);
void xtc__future_remove_waiter(xtc_future_t *future);

#endif
