/* Waiting for a descriptor, and repeating a system call until it no longer would block. */
#ifndef XTC_IO_FD_WAIT_H
#define XTC_IO_FD_WAIT_H

#include <errno.h>

#include "xtc/io/descriptor.h"

XTC_BEGIN_DECLS

/* A public call that may wait on a descriptor. */
struct xtc__fd_call {
    struct xtc__fd_use use;
    int64_t timeout_ns;
    int64_t deadline_ns; /* below 0 until it first waits, as only then is the clock read */
    bool hears_mail;
    bool is_accepting;
    bool competes;    /* it takes what it waits for, so one event need not wake all such calls */
    int n_refusals;   /* attempts in a row that would have blocked */
    int64_t pause_ns; /* the length of its next pause, or 0 before the first */
    const struct iovec *into; /* if not NULL, a wait may also receive there */
    int received;             /* what it got, or -EAGAIN */
};

/* With the call's checkpoint. A failure is complete, and can be returned as it is. */
int xtc__fd_call_begin(struct xtc__fd_call *call, const char *name, int fd, int64_t timeout_ns);

int64_t xtc__fd_call_deadline(struct xtc__fd_call *call);

/*
 * The next four return XTC_E_AGAIN and XTC_E_ABORTED with no error set, for xtc__fd_call_end().
 *
 * Waits once. `*ready` gets XTC_IO_ bits, or 0 if it should simply look again. `was_refused`: the
 * descriptor has just been found not ready, by a call that would have blocked.
 */
int xtc__fd_wait(struct xtc__fd_call *call, uint32_t interest, bool was_refused, uint32_t *ready);

/*
 * The same after several refusals in a row. A descriptor may be reported ready and still refuse,
 * as an unconnected Unix datagram socket does while its receiver is full. Then this pauses.
 */
int xtc__fd_wait_after_refusals(struct xtc__fd_call *call, uint32_t interest);

/*
 * Sleeps in place of a wait that would end at once, each time for twice as long, up to `max_ns`.
 * XTC_E_AGAIN if the call's time is up.
 */
int xtc__fd_pause(struct xtc__fd_call *call, int64_t max_ns);

enum { XTC__FD_REFUSALS_USUAL = 2 };

/* Bytes or a descriptor, or a negative errno. */
typedef ssize_t (*xtc__attempt_fn)(const struct xtc__fd_use *use, void *arg);

/* XTC_OK once `*result` is anything but -EAGAIN. With `waits_first` it starts as if it had been. */
static inline int xtc__fd_retry(struct xtc__fd_call *call, uint32_t interest, bool waits_first,
                                xtc__attempt_fn attempt, void *arg, ssize_t *result) {
    uint32_t ready;
    int rc = waits_first ? xtc__fd_wait(call, interest, true, &ready) : XTC_OK;

    call->n_refusals = 0;
    /* An attempt follows a timeout too, since data may have come that the loop has not seen. */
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

/* Turns their result into the call's. It may act on a kill, so release all else first. */
int xtc__fd_call_end(const struct xtc__fd_call *call, int rc);

/* The error for a system call, `what`, that failed with `errnum`. */
int xtc__fd_fail(const struct xtc__fd_use *use, const char *what, int errnum);

/*
 * Leaves only the directions in `*interest`: XTC_IO_HUP and XTC_IO_ERR are reported in any case.
 * XTC_E_INVAL, as an error of `call`, if it has none or has other bits.
 */
int xtc__check_interest(const char *call, uint32_t *interest);

/*
 * Submits the watch of the running task and joins the descriptor. `wish` is the request but for its
 * operation and descriptor; with a buffer, the poller may receive. Every failure is complete.
 */
int xtc__fd_waiter_begin(const struct xtc__fd_use *use, struct xtc__fd_waiter *watch,
                         const struct xtc__io_request *wish);

/* It waits, whatever happens, for a receive that the kernel has. */
void xtc__fd_waiter_end(const struct xtc__fd_use *use, struct xtc__fd_waiter *watch);

XTC_END_DECLS

#endif
