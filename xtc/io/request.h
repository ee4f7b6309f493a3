/*
 * A task's request to its loop's poller.
 *
 * A migratable task may resume on another loop while its request is pending. It then withdraws the
 * request from there, under the poller's lock (xtc/sched/polling.h).
 */
#ifndef XTC_IO_REQUEST_H
#define XTC_IO_REQUEST_H

#include "platforms/poller/syscalls.h"
#include "xtc/sched/polling.h"
#include "xtc/sched/wait.h"

XTC_BEGIN_DECLS

/* The values with which a request's waiter is granted. */
enum { XTC__REQUEST_COMPLETED = 1, XTC__REQUEST_FD_CLOSED = 2 };

struct xtc__request {
    struct xtc__io_request io;
    struct xtc__waiter waiter;
    struct xtc_loop *loop;
    bool is_pending; /* the poller has it; protected by the poller's lock */
};

/*
 * Submits a request of the running task, whose loop's poller must be open. The caller has set `io`,
 * `loop` and `waiter`. Returns 0 or an errno.
 */
int xtc__request_submit(struct xtc__request *request);

/*
 * Takes a request back from the poller. Only the request's task, or the thread of its loop, may
 * call this. Returns false if a file operation or a receive has already begun in the kernel, and
 * the task must then wait for it to complete.
 */
bool xtc__request_withdraw(struct xtc__request *request);

/* Waits uninterruptibly for a request that could not be withdrawn. Only its task may call this. */
void xtc__request_await_completion(struct xtc__request *request);

/* Returns the system calls of the caller's seam: the real ones, or those of a simulation. */
static inline const struct xtc__syscalls *xtc__this_syscalls(void) {
    const struct xtc__syscalls *syscalls = xtc__this_seam()->syscalls;

    return syscalls != NULL ? syscalls : &xtc__real_syscalls;
}

/* Returns the XTC_E_ code for a system call's errno. */
int xtc__code_of_errno(int errnum);

XTC_END_DECLS

#endif
