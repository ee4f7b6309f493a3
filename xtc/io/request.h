/*
 * A task's request to its loop's poller.
 *
 * Only the loop's thread may touch the poller, so a migratable task is pinned while its request is
 * pending. The completion frees it again before it is queued, so that a peer can still steal it.
 */
#ifndef XTC_IO_REQUEST_H
#define XTC_IO_REQUEST_H

#include "platforms/syscalls.h"
#include "xtc/sched/polling.h"
#include "xtc/sched/wait.h"

XTC_BEGIN_DECLS

struct xtc__request {
    struct xtc__io_request io;
    struct xtc__waiter waiter; /* granted at the completion */
    struct xtc_loop *loop;
    bool is_pending; /* the loop's thread's */
    bool unpins;
};

/* The running task, whose loop has a poller. `io` and `waiter.task` are set. 0 or an errno. */
int xtc__request_submit(struct xtc__request *request);

/* On the loop's thread. False if a file operation or receive has begun, and must be awaited. */
bool xtc__request_withdraw(struct xtc__request *request);

/* The task, once the request is no longer pending. */
XTC_INLINE void xtc__request_end(struct xtc__request *request) {
    if (XTC_UNLIKELY(request->unpins)) {
        XTC_STORE(&request->waiter.task->migratable, true, RELAXED);
    }
}

/* The system calls of the caller's world. */
XTC_INLINE const struct xtc__syscalls *xtc__this_syscalls(void) {
    const struct xtc__syscalls *syscalls = xtc__this_seam()->syscalls;

    return syscalls != NULL ? syscalls : &xtc__real_syscalls;
}

/* The XTC_E_ code for a system call's failure. */
int xtc__code_of_errno(int errnum);

XTC_END_DECLS

#endif
