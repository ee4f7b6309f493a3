#include "xtc/io/fd_wait.h"

#include <pthread.h>
#include <xtc_net.h>

#include "xtc/io/writers.h"
#include "xtc/proc/proc.h"
#include "xtc/sched/record/history.h"

enum {
    /* A call on a descriptor uses this much of the fiber's budget, since system calls are slow. */
    FD_WAIT_CALL_COST = 16,
    /* A plain thread that could not open a doorbell checks for a close this often. */
    FD_WAIT_CLOSE_CHECK_NS = 20000000,
    FD_WAIT_PAUSE_MIN_NS = 100000,
    FD_WAIT_PAUSE_MAX_NS = 10000000,
};

int xtc__fd_call_prepare(struct xtc__fd_call *call, const char *name, int64_t timeout_ns) {
    struct xtc__task *task = xtc__current_fiber();

    call->timeout_ns = timeout_ns;
    call->deadline_ns = -1;
    call->ends_with_mail = call->is_accepting = call->competes = false;
    call->pause_ns = 0;
    call->into = NULL;
    call->received = -EAGAIN;
    if (task == NULL) {
        return XTC_OK;
    }
    task->budget = (int16_t)(task->budget - (FD_WAIT_CALL_COST - 1));
    return xtc__checkpoint(name, task);
}

int xtc__fd_call_begin(struct xtc__fd_call *call, const char *name, int fd, int64_t timeout_ns) {
    int rc = xtc__fd_use_begin(&call->use, name, fd);

    return rc != XTC_OK ? rc : xtc__fd_call_prepare(call, name, timeout_ns);
}

int64_t xtc__fd_call_deadline(struct xtc__fd_call *call) {
    if (call->deadline_ns < 0) {
        call->deadline_ns = xtc__deadline_after(call->timeout_ns);
    }
    return call->deadline_ns;
}

int xtc__fd_call_end(const struct xtc__fd_call *call, int rc) {
    if (rc == XTC_E_ABORTED) {
        return xtc__abort_deliver(call->use.call, xtc__current());
    }
    if (rc == XTC_E_AGAIN) {
        return xtc__fail_with(rc, call->use.call, "timed out waiting for descriptor %" PRIu64,
                              (uint64_t)call->use.fd, 0);
    }
    return rc;
}

XTC_COLD int xtc__fd_fail(const struct xtc__fd_use *use, const char *what, int errnum) {
    return xtc__fail_now(xtc__code_of_errno(errnum), errnum, use->call, "%s on descriptor %d", what,
                         use->fd);
}

int xtc__check_interest(const char *call, uint32_t *interest) {
    const uint32_t directions = XTC_IO_READABLE | XTC_IO_WRITABLE;

    if ((*interest & directions) == 0 ||
        (*interest & ~(directions | XTC_IO_HUP | XTC_IO_ERR)) != 0) {
        return xtc__fail_with(XTC_E_INVAL, call,
                              "%#" PRIx64 " is not XTC_IO_READABLE, XTC_IO_WRITABLE or both",
                              *interest, 0);
    }
    *interest &= directions;
    return XTC_OK;
}

int xtc__fd_waiter_begin(const struct xtc__fd_use *use, struct xtc__fd_waiter *fd_waiter,
                         const struct xtc__io_request *wanted) {
    struct xtc__request *request = &fd_waiter->request;
    struct xtc_loop *loop = XTC_THREAD(loop);
    int rc = xtc__polling_open(use->call, loop);
    int errnum;

    if (rc != XTC_OK) {
        return rc;
    }
    *fd_waiter = (struct xtc__fd_waiter){.request.io = *wanted};
    request->io.op = XTC__OP_POLL;
    request->io.fd = use->fd;
    request->io.is_of_listener |= (use->word & XTC__FD_LISTENER) != 0;
    if (wanted->buf != NULL && wanted->generation != 0 && !wanted->is_exclusive &&
        loop->polling.poller->does_receives) {
        request->io.op = XTC__OP_RECV;
        request->io.pin = &use->descriptor->pin;
        request->io.result = -ECANCELED;
    }
    request->waiter.task = xtc__current();
    request->waiter.wait =
        (struct xtc__wait_desc){.kind = XTC_WAITS_FD, .object = (uintptr_t)use->fd};
    request->loop = loop;
    errnum = xtc__request_submit(request);
    if (errnum != 0) {
        return xtc__fd_was_closed(use) ? xtc__fd_fail_closed(use)
                                       : xtc__fd_fail(use, loop->polling.poller->ops->name, errnum);
    }
    if (!xtc__fd_join(use, fd_waiter)) {
        /* This cannot fail, since even a receive has not left the poller's queue yet. */
        (void)xtc__request_withdraw(request);
        return xtc__fd_fail_closed(use);
    }
    return XTC_OK;
}

void xtc__fd_waiter_end(const struct xtc__fd_use *use, struct xtc__fd_waiter *fd_waiter) {
    xtc__fd_leave(use, fd_waiter);
    if (XTC_UNLIKELY(!xtc__request_withdraw(&fd_waiter->request))) {
        xtc__request_await_completion(&fd_waiter->request);
    }
}

static struct xtc__io_request fd_wait_make_request(const struct xtc__fd_call *call,
                                                   uint32_t interest, bool was_refused) {
    const struct xtc__fd_use *use = &call->use;
    struct xtc__io_request wanted = {
        .interest = interest,
        .generation = was_refused && (use->word & XTC__FD_OURS) != 0 ? use->word : 0,
        .is_of_listener = call->is_accepting,
        .is_exclusive = call->competes && XTC_PEEK(&use->descriptor->n_readers) != 0,
    };

    if (call->into != NULL) {
        wanted.buf = call->into->iov_base;
        wanted.len = call->into->iov_len < INT32_MAX ? (uint32_t)call->into->iov_len : INT32_MAX;
    }
    return wanted;
}

static int fd_wait_as_fiber(struct xtc__fd_call *call, uint32_t interest, bool was_refused,
                            uint32_t *ready) {
    static const struct xtc__wait_ops mail_ops = {.is_ready = xtc__proc_mail_has_come,
                                                  .wants_mail = true};
    const struct xtc__fd_use *use = &call->use;
    int64_t deadline_ns = xtc__fd_call_deadline(call);
    struct xtc__io_request wanted = fd_wait_make_request(call, interest, was_refused);
    struct xtc__fd_waiter fd_waiter;
    struct xtc__waiter *waiter = &fd_waiter.request.waiter;
    int rc = xtc__fd_waiter_begin(use, &fd_waiter, &wanted);
    int result;

    if (rc != XTC_OK) {
        return rc;
    }
    waiter->wait.ops = call->ends_with_mail ? &mail_ops : NULL;
    rc = xtc__wait(waiter, deadline_ns);
    xtc__fd_waiter_end(use, &fd_waiter);
    result = fd_waiter.request.io.result;
    if (fd_waiter.request.io.op == XTC__OP_POLL) {
        *ready = (uint32_t)result;
    } else if (result != -ECANCELED && result != -EINTR) {
        /* The result counts even if the fiber was killed meanwhile, or the bytes would be lost. */
        call->received = result;
        return XTC_OK;
    }
    return xtc__kill_is_due(waiter->task) ? XTC_E_ABORTED : rc;
}

/* What a plain thread must undo after its wait, even if pthread_cancel() ends the wait. */
struct fd_wait_of_thread {
    struct xtc__fd_use *use;
    struct xtc__fd_waiter fd_waiter;
    struct xtc__doorbell doorbell;
    bool has_joined;
};

static void fd_wait_end_as_thread(struct fd_wait_of_thread *own) {
    if (own->has_joined) {
        xtc__fd_leave(own->use, &own->fd_waiter);
    }
    if (own->fd_waiter.doorbell != NULL) {
        xtc__doorbell_close(&own->doorbell);
    }
}

static void fd_wait_cancel_as_thread(void *arg) {
    struct fd_wait_of_thread *own = arg;

    fd_wait_end_as_thread(own);
    xtc__writers_leave(own->use);
}

static void fd_wait_test_cancel(struct fd_wait_of_thread *own) {
    pthread_cleanup_push(fd_wait_cancel_as_thread, own);
    pthread_testcancel();
    pthread_cleanup_pop(0);
}

/* Polls the descriptor and the doorbell, and then undoes the wait. It is a cancellation point. */
static int fd_wait_poll_as_thread(struct fd_wait_of_thread *own, uint32_t interest,
                                  int64_t timeout_ns) {
    int result;

    pthread_cleanup_push(fd_wait_cancel_as_thread, own);
    result = own->has_joined
                 ? own->use->sys->poll(own->use->fd, interest, own->fd_waiter.doorbell, timeout_ns)
                 : 0;
    pthread_cleanup_pop(0);
    fd_wait_end_as_thread(own);
    return result;
}

XTC_NOINLINE static int fd_wait_as_thread(struct xtc__fd_call *call, uint32_t interest,
                                          uint32_t *ready) {
    const struct xtc__fd_use *use = &call->use;
    int64_t deadline_ns = xtc__fd_call_deadline(call);
    int64_t left_ns = deadline_ns == XTC_NEVER ? XTC_NEVER : deadline_ns - xtc_clock_mono();
    struct fd_wait_of_thread own = {.use = &call->use};
    int result;

    if (left_ns <= 0) {
        return XTC_E_AGAIN;
    }
    if (xtc__doorbell_open(&own.doorbell) == 0) {
        own.fd_waiter.doorbell = &own.doorbell;
    } else if (left_ns > FD_WAIT_CLOSE_CHECK_NS) {
        left_ns = FD_WAIT_CLOSE_CHECK_NS;
    }
    own.has_joined = xtc__fd_join(use, &own.fd_waiter);
    result = fd_wait_poll_as_thread(&own, interest, left_ns == XTC_NEVER ? -1 : left_ns);
    if (result < 0 && !xtc__fd_was_closed(use)) {
        return xtc__fd_fail(use, "poll", -result);
    }
    *ready = (uint32_t)result;
    return XTC_OK;
}

int xtc__fd_wait(struct xtc__fd_call *call, uint32_t interest, bool was_refused, uint32_t *ready) {
    int rc;

    *ready = 0;
    xtc__writers_will_wait(&call->use);
    if (XTC_LIKELY(xtc__current_fiber() != NULL)) {
        rc = fd_wait_as_fiber(call, interest, was_refused, ready);
    } else if (XTC_THREAD(loop) == NULL) {
        rc = fd_wait_as_thread(call, interest, ready);
    } else {
        return xtc__fail_cannot_wait(call->use.call);
    }
    /*
     * A close fails the call even if bytes were received. Otherwise the caller might send its
     * answer to whatever socket has the number next.
     */
    if ((rc == XTC_OK || rc == XTC_E_AGAIN) && XTC_UNLIKELY(xtc__fd_was_closed(&call->use))) {
        return xtc__fd_fail_closed(&call->use);
    }
    return rc;
}

int xtc__fd_poll_now(const struct xtc__fd_use *use, uint32_t interest, uint32_t *ready) {
    int result;

    if (!xtc__fd_use_pin(use)) {
        return xtc__fd_fail_closed(use);
    }
    result = use->sys->poll(use->fd, interest, NULL, 0);
    xtc__fd_use_unpin(use);
    *ready = result > 0 ? (uint32_t)result : 0;
    return result < 0 ? xtc__fd_fail(use, "poll", -result) : XTC_OK;
}

int xtc__fd_pause(struct xtc__fd_call *call, int64_t max_ns) {
    int64_t deadline_ns = xtc__fd_call_deadline(call);
    int64_t now_ns = xtc_clock_mono();
    int64_t pause_ns =
        call->pause_ns > FD_WAIT_PAUSE_MIN_NS ? call->pause_ns : FD_WAIT_PAUSE_MIN_NS;
    struct xtc__waiter waiter;
    int rc;

    if (now_ns >= deadline_ns) {
        return XTC_E_AGAIN;
    }
    if (!xtc__waiter_init(&waiter)) {
        return xtc__fail_cannot_wait(call->use.call);
    }
    call->pause_ns = xtc__earlier(2 * pause_ns, max_ns);
    deadline_ns = xtc__earlier(deadline_ns, now_ns + pause_ns);
    waiter.wait = (struct xtc__wait_desc){.kind = XTC_WAITS_FD, .object = (uintptr_t)call->use.fd};
    rc = xtc__wait(&waiter, deadline_ns);
    if (waiter.task == NULL) {
        fd_wait_test_cancel(&(struct fd_wait_of_thread){.use = &call->use});
    }
    return rc == XTC_E_ABORTED ? rc : XTC_OK;
}

/*
 * A call is also refused when a competing call was quicker. The descriptor is then not ready, and
 * an ordinary wait is right. So this pauses only if the descriptor polls as ready.
 */
int xtc__fd_wait_after_refusals(struct xtc__fd_call *call, uint32_t interest) {
    uint32_t ready = 0;
    int rc = xtc__fd_poll_now(&call->use, interest, &ready);

    if (rc != XTC_OK) {
        return rc;
    }
    if (ready == 0) {
        call->pause_ns = 0;
        return xtc__fd_wait(call, interest, true, &ready);
    }
    /* It may have become ready only just now, so the first time there is no pause. */
    if (call->pause_ns == 0) {
        call->pause_ns = FD_WAIT_PAUSE_MIN_NS;
        return XTC_OK;
    }
    return xtc__fd_pause(call, FD_WAIT_PAUSE_MAX_NS);
}

/* `self` is the calling process if mail should also end the wait, and otherwise NULL. */
static int fd_wait_until_ready(const char *name, struct xtc__proc *self, int fd, uint32_t interest,
                               int64_t timeout_ns, uint32_t *ready) {
    struct xtc__fd_call call;
    int rc = xtc__check_interest(name, &interest);

    *ready = 0;
    if (rc != XTC_OK || (rc = xtc__fd_call_begin(&call, name, fd, timeout_ns)) != XTC_OK) {
        return rc;
    }
    call.ends_with_mail = self != NULL && self->task.fiber != NULL;
    rc = xtc__fd_poll_now(&call.use, interest, ready);
    if (xtc__history_wants() && *ready != 0 && interest == XTC_IO_READABLE &&
        xtc__current_fiber() != NULL) {
        xtc__history->found_readable(name, fd);
    }
    while (rc == XTC_OK || rc == XTC_E_AGAIN) {
        *ready |= self != NULL && xtc__proc_has_mail(self) ? XTC_WAIT_MAILBOX : 0;
        if (*ready != 0) {
            return XTC_OK;
        }
        if (rc == XTC_E_AGAIN || xtc__has_expired(timeout_ns)) {
            *ready = XTC_WAIT_TIMEOUT;
            return xtc__fd_call_end(&call, XTC_E_AGAIN);
        }
        rc = xtc__fd_wait(&call, interest, false, ready);
        /* A loop that replaces its poller wakes the waiters, and tells them nothing. */
        if (rc == XTC_OK && *ready == 0 && (self == NULL || !xtc__proc_has_mail(self))) {
            rc = xtc__fd_poll_now(&call.use, interest, ready);
        }
    }
    *ready = 0;
    return xtc__fd_call_end(&call, rc);
}

int xtc_proc_wait_fd(int fd, uint32_t interest, int64_t timeout_ns, uint32_t *revents) {
    uint32_t unwanted;

    return fd_wait_until_ready(__func__, xtc__proc_self(), fd, interest, timeout_ns,
                               revents != NULL ? revents : &unwanted);
}

int xtc_net_wait(int fd, uint32_t interest, int64_t timeout_ns, uint32_t *revents) {
    uint32_t unwanted;

    return fd_wait_until_ready(__func__, NULL, fd, interest, timeout_ns,
                               revents != NULL ? revents : &unwanted);
}
