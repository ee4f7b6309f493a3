/*
 * Making io_uring instances, and getting rid of them without disturbing the program.
 *
 * The kernel tears a ring down in the background, some milliseconds after its close, and then
 * interrupts each thread that has used it. A call such as epoll_wait() fails with EINTR at that. So
 * a deferred ring stays with its thread until that ends, and closing any other waits to be
 * interrupted.
 */
#ifndef XTC_PLATFORMS_POLLER_SETUP_URING_H
#define XTC_PLATFORMS_POLLER_SETUP_URING_H

#include <liburing.h>

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/*
 * A ring for the calling thread alone, whose completions are deferred until that thread asks for
 * them. It has no descriptor. Returns 0, or an errno and the call that failed: EINVAL before Linux
 * 6.1.
 */
int xtc__uring_open_deferred(struct io_uring **out, const char **what);

/* The same for a ring that any thread may use, and whose descriptor can be polled. */
int xtc__uring_open_plain(struct io_uring **out, const char **what);

/* Gives up a ring that has no request left. A deferred one must be the calling thread's. */
void xtc__uring_release(struct io_uring *ring);

/* Gives up a ring that is not fit to be used again. */
void xtc__uring_discard(struct io_uring *ring);

/* Whether io_uring_enter() may work again after failing with `errnum`. */
bool xtc__uring_error_is_passing(int errnum);

/* 0, or the errno with which the kernel refuses every entry to the ring. */
int xtc__uring_try_enter(struct io_uring *ring);

XTC_END_DECLS

#endif
