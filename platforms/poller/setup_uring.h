/*
 * Creating io_uring instances (rings), and disposing of them without disturbing the program.
 *
 * The kernel tears a ring down in the background, some milliseconds after it is closed, and then
 * interrupts each thread that has used it. That makes a call such as epoll_wait() fail with EINTR.
 * So a deferred ring is not closed, but kept for reuse until its thread ends. Closing any other
 * ring waits for the interruption, so that it does not hit one of the program's own calls.
 */
#ifndef XTC_PLATFORMS_POLLER_SETUP_URING_H
#define XTC_PLATFORMS_POLLER_SETUP_URING_H

#include <liburing.h>

#include "platforms/compiler.h"

/*
 * Opens a *deferred* ring: one that only the calling thread may use, and whose completions are
 * processed only when that thread asks for them. It normally has no descriptor. Returns 0, or an
 * errno with the name of the failed call in `*what`. The errno is EINVAL before Linux 6.1.
 */
int xtc__uring_open_deferred(struct io_uring **out, const char **what);

/*
 * Opens a *plain* ring: one that any thread may use, and whose descriptor can be polled. The result
 * and `what` are as for xtc__uring_open_deferred().
 */
int xtc__uring_open_plain(struct io_uring **out, const char **what);

/*
 * Releases a ring that has no requests left. A deferred ring must be the calling thread's, and is
 * kept for that thread to reuse.
 */
void xtc__uring_release(struct io_uring *ring);

/* Closes a ring that must not be used again. */
void xtc__uring_discard(struct io_uring *ring);

/* Whether io_uring_enter() may work again after failing with `errnum`. */
bool xtc__uring_error_is_transient(int errnum);

/* Tests io_uring_enter() on the ring. Returns 0, or the errno if it fails permanently. */
int xtc__uring_try_enter(struct io_uring *ring);

#endif
