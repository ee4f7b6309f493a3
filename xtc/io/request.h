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

/* Values of its waiter's `granted`. */
enum { XTC__REQUEST_COMPLETED = 1, XTC__REQUEST_FD_CLOSED = 2 };

struct xtc__request {
    struct xtc__io_request io;
    struct xtc__waiter waiter;
    struct xtc_loop *loop;
    bool is_pending; /* under the poller's lock */
};

/* The running task, whose loop has a poller. `io`, `loop` and `waiter` are set. 0 or an errno. */
int xtc__request_submit(struct xtc__request *request);

/*
 * Its task, or the thread of its loop. False if a file operation or a receive has begun, and must
 * be awaited.
 */
bool xtc__request_withdraw(struct xtc__request *request);

/* Its task, after that false: waits for the completion, whatever happens. */
void xtc__request_await_completion(struct xtc__request *request);

/* The system calls of the caller's world. */
static inline const struct xtc__syscalls *xtc__this_syscalls(void) {
    const struct xtc__syscalls *syscalls = xtc__this_seam()->syscalls;

    return syscalls != NULL ? syscalls : &xtc__real_syscalls;
}

/* The XTC_E_ code for a system call's failure. */
int xtc__code_of_errno(int errnum);

XTC_END_DECLS

#endif
