/* What a parked task waits for, and who is in its way. */
#ifndef XTC_INSPECT_WAITS_H
#define XTC_INSPECT_WAITS_H

#include "xtc/sched/task.h"

XTC_BEGIN_DECLS

/*
 * With its word locked at `state`, which keeps it parked and so keeps what it waits on alive. False
 * if that was busy, and the blockers are not known: unlock, and try again.
 */
bool xtc__waits_read(const struct xtc__task *task, uint64_t state, xtc_proc_detail_t *out);

XTC_END_DECLS

#endif
