/*
 * Lets only one call at a time write to a stream, so that a write which has to wait half way is not
 * interleaved with another. The other writers queue in order of arrival, except that one whose loop
 * is held is passed over (xtc/lock/handoff.h). A close wakes them all, and their calls fail.
 */
#ifndef XTC_IO_WRITERS_H
#define XTC_IO_WRITERS_H

#include "xtc/io/descriptor.h"

/*
 * Makes the caller the descriptor's writer, waiting if need be. XTC_E_AGAIN and XTC_E_ABORTED come
 * with no last error set, and any other failure sets it. If a close ends the wait, the result is
 * XTC_OK, and the caller finds out when it tries to pin the descriptor. If the caller has to wait,
 * `*deadline_ns` is set from `timeout_ns`.
 */
int xtc__writers_enter(struct xtc__fd_use *use, int64_t timeout_ns, int64_t *deadline_ns);

/*
 * The writer must call this before it waits or yields, so that the others queue instead of
 * spinning. It does nothing if the caller is not the writer.
 */
void xtc__writers_will_wait(const struct xtc__fd_use *use);

/* Lets the next writer go on. It does nothing if the caller is not the writer. */
void xtc__writers_leave(struct xtc__fd_use *use);

/*
 * Wakes all the queued writers, for a close. Call it with the descriptor's lock, which it releases.
 */
void xtc__writers_dismiss_and_unlock(struct xtc__descriptor *descriptor);

#endif
