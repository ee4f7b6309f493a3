/*
 * Waiting for a descriptor to be ready, and retrying a system call until it does not fail with
 * EAGAIN. Such a failure is called a *refusal* here.
 */
#ifndef XTC_IO_FD_WAIT_H
#define XTC_IO_FD_WAIT_H

#include <errno.h>

#include "xtc/io/descriptor.h"

/* A public call that may wait on a descriptor. */
struct xtc__fd_call {
    struct xtc__fd_use use;
    int64_t timeout_ns;
    int64_t deadline_ns; /* negative until it first waits, since only then is the clock read */
    bool ends_with_mail; /* a message for the calling process also ends the wait */
    bool is_accepting;
    bool competes;    /* it consumes what it waits for, so an event need not wake all such calls */
    int n_refusals;   /* the number of refusals in a row */
    int64_t pause_ns; /* the length of its next pause, or 0 before the first */
    const struct iovec *into; /* if not NULL, the poller may receive into this during a wait */
    int received;             /* the result of that receive, or -EAGAIN if there was none */
};

/*
 * Begins a call, and runs its checkpoint. After a failure the last error is set and any kill has
 * been acted on, so the caller can simply return the result.
 */
int xtc__fd_call_begin(struct xtc__fd_call *call, const char *name, int fd, int64_t timeout_ns);

/* The same, for a caller that fills in `call->use` itself. */
int xtc__fd_call_prepare(struct xtc__fd_call *call, const char *name, int64_t timeout_ns);

int64_t xtc__fd_call_deadline(struct xtc__fd_call *call);

/*
 * Waits once for the descriptor. `*ready` gets XTC_IO_ bits, or 0 if the caller should simply try
 * again. `was_refused` says that a system call has just found the descriptor not ready.
 *
 * This function, xtc__fd_wait_after_refusals(), xtc__fd_pause() and xtc__fd_retry() set no last
 * error for XTC_E_AGAIN or XTC_E_ABORTED. Pass their result to xtc__fd_call_end().
 */
int xtc__fd_wait(struct xtc__fd_call *call, uint32_t interest, bool was_refused, uint32_t *ready);

/* Finds out what the descriptor is ready for now, without waiting. A failure sets the last error.
 */
int xtc__fd_poll_now(const struct xtc__fd_use *use, uint32_t interest, uint32_t *ready);

/*
 * Takes the place of xtc__fd_wait() after several refusals in a row. A descriptor may be reported
 * as ready and still refuse, as an unconnected Unix datagram socket does while its receiver is
 * full. A wait would then end at once, so this pauses instead.
 */
int xtc__fd_wait_after_refusals(struct xtc__fd_call *call, uint32_t interest);

/*
 * Sleeps, in place of a wait that would end at once. Each pause of a call is twice as long as the
 * one before, up to `max_ns`. Returns XTC_E_AGAIN if the call's deadline has passed.
 */
int xtc__fd_pause(struct xtc__fd_call *call, int64_t max_ns);

/* After more refusals in a row than this, a retry uses xtc__fd_wait_after_refusals(). */
enum { XTC__FD_REFUSALS_USUAL = 2 };

/* Makes one non-blocking system call. Returns a byte count, a descriptor or a negative errno. */
typedef ssize_t (*xtc__attempt_fn)(const struct xtc__fd_use *use, void *arg);

/*
 * Calls `attempt` until its result is neither -EAGAIN nor -EINTR, and waits after each refusal. It
 * then stores that result in `*result` and returns XTC_OK. With `waits_first` it begins with a
 * wait, as if an attempt had just been refused.
 */
static inline int xtc__fd_retry(struct xtc__fd_call *call, uint32_t interest, bool waits_first,
                                xtc__attempt_fn attempt, void *arg, ssize_t *result) {
    uint32_t ready;
    int rc = waits_first ? xtc__fd_wait(call, interest, true, &ready) : XTC_OK;

    call->n_refusals = 0;
    /* One more attempt follows a timeout, since data may have come that the loop has not seen. */
    while (rc == XTC_OK || rc == XTC_E_AGAIN) {
        if (call->into != NULL && call->received != -EAGAIN) {
            *result = call->received;
            return XTC_OK;
        }
        if (XTC_UNLIKELY(!xtc__fd_use_pin(&call->use))) {
            (void)xtc__fd_fail_closed(&call->use);
            return XTC_E_IO;
        }
        *result = attempt(&call->use, arg);
        xtc__fd_use_unpin(&call->use);
        if (*result != -EAGAIN && *result != -EINTR) {
            return XTC_OK;
        }
        if (*result == -EAGAIN) {
            if (rc == XTC_E_AGAIN || xtc__has_expired(call->timeout_ns)) {
                return XTC_E_AGAIN;
            }
            rc = XTC_LIKELY(++call->n_refusals <= XTC__FD_REFUSALS_USUAL)
                     ? xtc__fd_wait(call, interest, true, &ready)
                     : xtc__fd_wait_after_refusals(call, interest);
        }
    }
    return rc;
}

/*
 * Turns the result of a wait or a retry into the result of the public call. It may act on a kill
 * and end the fiber, so the caller must first release all that it holds.
 */
int xtc__fd_call_end(const struct xtc__fd_call *call, int rc);

/* Sets the last error for the system call `what`, which failed with `errnum`. Returns its code. */
int xtc__fd_fail(const struct xtc__fd_use *use, const char *what, int errnum);

/*
 * Reduces `*interest` to XTC_IO_READABLE and XTC_IO_WRITABLE, since XTC_IO_HUP and XTC_IO_ERR are
 * reported in any case. It fails with XTC_E_INVAL, as an error of `call`, if `*interest` has
 * neither direction or has unknown bits.
 */
int xtc__check_interest(const char *call, uint32_t *interest);

/*
 * Submits a poll request for the running task, and adds the task to the descriptor's waiters.
 * `wanted` gives all of the request except its operation and descriptor. If it has a buffer, the
 * poller may receive into that instead of only polling. Every failure sets the last error.
 */
int xtc__fd_waiter_begin(const struct xtc__fd_use *use, struct xtc__fd_waiter *fd_waiter,
                         const struct xtc__io_request *wanted);

/*
 * Undoes xtc__fd_waiter_begin(). If the kernel has begun a receive, this waits uninterruptibly for
 * it to complete.
 */
void xtc__fd_waiter_end(const struct xtc__fd_use *use, struct xtc__fd_waiter *fd_waiter);

#endif
