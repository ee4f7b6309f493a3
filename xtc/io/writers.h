/*
 * One writer at a time on a stream, so that a write which has to wait half way is not spliced with
 * another. The others queue, first come, first served, but one whose loop is held is passed over
 * (xtc/lock/handoff.h). A close sends them all away.
 */
#ifndef XTC_IO_WRITERS_H
#define XTC_IO_WRITERS_H

#include "xtc/io/descriptor.h"

XTC_BEGIN_DECLS

/*
 * Makes the caller the descriptor's writer. XTC_E_AGAIN and XTC_E_ABORTED come with no error set;
 * any other failure is complete. `*deadline_ns` is below 0 until it is known.
 */
int xtc__writers_enter(struct xtc__fd_use *use, int64_t timeout_ns, int64_t *deadline_ns);

/* Before the writer waits or yields, so that the others queue and do not spin. */
void xtc__writers_will_wait(const struct xtc__fd_use *use);

/* Passes the turn on. Both of these do nothing unless the caller is the writer. */
void xtc__writers_leave(struct xtc__fd_use *use);

/* Call it with the descriptor's lock, at its close. */
void xtc__writers_dismiss_and_unlock(struct xtc__descriptor *descriptor);

XTC_END_DECLS

#endif
