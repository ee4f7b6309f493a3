/* Reading from and writing to sockets, both streams and datagrams. */
#include "xtc/io/transfer.h"

#include <limits.h>
#include <string.h>
#include <xtc_net.h>

#include "xtc/io/writers.h"

static ssize_t transfer_recv(const struct xtc__fd_use *use, void *arg) {
    const struct msghdr *message = arg;

    /* recv() is faster than recvmsg(), so it is used where it is enough. */
    return message->msg_iovlen == 1 && message->msg_name == NULL
               ? use->sys->recv(use->fd, message->msg_iov->iov_base, message->msg_iov->iov_len)
               : use->sys->recvmsg(use->fd, arg);
}

static ssize_t transfer_send(const struct xtc__fd_use *use, void *arg) {
    const struct msghdr *message = arg;

    return message->msg_iovlen == 1 && message->msg_name == NULL
               ? use->sys->send(use->fd, message->msg_iov->iov_base, message->msg_iov->iov_len)
               : use->sys->sendmsg(use->fd, message);
}

/*
 * Makes a message header for a vector. It skips any empty elements at the front, and takes no more
 * than the system's limit of IOV_MAX.
 */
static struct msghdr transfer_message(const struct iovec *iov, int n_iov) {
    struct msghdr message = {0};

    while (n_iov > 0 && iov->iov_len == 0) {
        iov++;
        n_iov--;
    }
    message.msg_iov = (struct iovec *)(uintptr_t)iov;
    message.msg_iovlen = n_iov < IOV_MAX ? n_iov : IOV_MAX;
    return message;
}

int xtc__transfer_check(const char *name, const struct iovec *iov, int n_iov) {
    if (n_iov < 0 || (iov == NULL && n_iov != 0)) {
        return xtc__fail(XTC_E_INVAL, name, "the vector is NULL, or its length is negative");
    }
    for (int i = 0; i < n_iov; i++) {
        if (iov[i].iov_base == NULL && iov[i].iov_len != 0) {
            return xtc__fail(XTC_E_INVAL, name, "a buffer is NULL");
        }
    }
    return XTC_OK;
}

/*
 * Returns the error of a retry that ended with `rc`. If `rc` is XTC_OK, that is the error of the
 * system call, from `result`. It may act on a kill.
 */
static int transfer_fail(const struct xtc__fd_call *call, int rc, const char *what,
                         ssize_t result) {
    return rc != XTC_OK ? xtc__fd_call_end(call, rc) : xtc__fd_fail(&call->use, what, (int)-result);
}

/*
 * A TCP read that does not fill its buffer has drained the socket. Until the loop sees another
 * event for that socket, the next read can go straight to waiting, which saves a system call for
 * each request. This returns the loop whose poller records that, or NULL if the shortcut does not
 * apply.
 */
static struct xtc_loop *transfer_tracker(const struct xtc__fd_use *use) {
    struct xtc_loop *loop = XTC_THREAD(loop);

    return (use->word & XTC__FD_TCP) != 0 && loop != NULL && loop->polling.poller != NULL ? loop
                                                                                          : NULL;
}

static bool transfer_is_drained(const struct xtc__fd_use *use) {
    struct xtc_loop *loop = transfer_tracker(use);
    bool is_drained = false;

    if (loop != NULL) {
        const struct xtc__polled_fd *polled;

        xtc__polling_lock(loop);
        polled = xtc__polled_fd_find(loop->polling.poller, use->fd);
        is_drained = polled != NULL && polled->drained == use->word;
        xtc__polling_unlock(loop);
    }
    return is_drained;
}

static void transfer_note_read(const struct xtc__fd_use *use, bool was_short) {
    struct xtc_loop *loop = transfer_tracker(use);

    if (loop != NULL) {
        struct xtc__polled_fd *polled;

        xtc__polling_lock(loop);
        if ((polled = xtc__polled_fd_find(loop->polling.poller, use->fd)) != NULL) {
            polled->drained = was_short && !polled->never_drained ? use->word : 0;
        }
        xtc__polling_unlock(loop);
    }
}

int xtc__transfer_receive(struct xtc__fd_call *call, const struct iovec *iov, int n_iov,
                          size_t *n) {
    struct msghdr message = transfer_message(iov, n_iov);
    ssize_t result = 0;
    bool is_drained;
    int rc;

    call->into = message.msg_iovlen == 1 ? message.msg_iov : NULL;
    call->received = -EAGAIN;
    call->competes = true;
    is_drained = !xtc__has_expired(call->timeout_ns) && xtc__current_fiber() != NULL &&
                 transfer_is_drained(&call->use);
    rc = xtc__fd_retry(call, XTC_IO_READABLE, is_drained, transfer_recv, &message, &result);
    if (XTC_UNLIKELY(rc != XTC_OK || result < 0)) {
        /* Bytes that were received just before a close are still reported. */
        *n = call->received > 0 ? (size_t)call->received : 0;
        return rc != XTC_OK ? rc : xtc__fd_fail(&call->use, "recv", (int)-result);
    }
    *n = (size_t)result;
    transfer_note_read(&call->use, result != 0 && *n < message.msg_iov->iov_len);
    return XTC_OK;
}

static int transfer_read(const char *name, int fd, const struct iovec *iov, int n_iov, size_t *n,
                         int64_t timeout_ns) {
    struct xtc__fd_call call;
    int rc;

    if (n == NULL) {
        return xtc__fail(XTC_E_INVAL, name, "the output is NULL");
    }
    *n = 0;
    if ((rc = xtc__transfer_check(name, iov, n_iov)) != XTC_OK) {
        return rc;
    }
    if (transfer_message(iov, n_iov).msg_iovlen == 0) {
        return xtc__fail(XTC_E_INVAL, name, "there is no room to read into");
    }
    if ((rc = xtc__fd_call_begin(&call, name, fd, timeout_ns)) != XTC_OK) {
        return rc;
    }
    rc = xtc__transfer_receive(&call, iov, n_iov, n);
    return XTC_LIKELY(rc == XTC_OK) ? rc : xtc__fd_call_end(&call, rc);
}

int xtc_net_read(int fd, void *buf, size_t cap, size_t *n, int64_t timeout_ns) {
    return transfer_read(__func__, fd, &(struct iovec){buf, cap}, 1, n, timeout_ns);
}

int xtc_net_readv(int fd, const struct iovec *iov, int n_iov, size_t *n, int64_t timeout_ns) {
    return transfer_read(__func__, fd, iov, n_iov, n, timeout_ns);
}

int xtc__transfer_pause(struct xtc__fd_call *call) {
    struct xtc__task *task = xtc__current_fiber();

    if (task != NULL && xtc__abort_is_due(task)) {
        return XTC_E_ABORTED;
    }
    if (call->timeout_ns > 0 && xtc__fd_call_deadline(call) <= xtc_clock_mono()) {
        return XTC_E_AGAIN;
    }
    if (task != NULL && !xtc__has_expired(call->timeout_ns)) {
        xtc__writers_will_wait(&call->use);
        xtc__fiber_yield(task);
    }
    return XTC_OK;
}

int xtc__transfer_send_all(struct xtc__fd_call *call, const struct iovec *iov, int n_iov,
                           size_t *n) {
    ssize_t result = 0;
    size_t skip = 0; /* the bytes of the first element that have been written */
    int rc = XTC_OK;

    for (;;) {
        struct iovec rest;
        struct msghdr message;

        for (; n_iov > 0 && skip >= iov->iov_len; iov++, n_iov--) {
            skip -= iov->iov_len;
        }
        if (n_iov == 0) {
            return XTC_OK;
        }
        rest = (struct iovec){(char *)iov->iov_base + skip, iov->iov_len - skip};
        message = skip != 0 ? transfer_message(&rest, 1) : transfer_message(iov, n_iov);
        if (*n == 0 || (rc = xtc__transfer_pause(call)) == XTC_OK) {
            rc = xtc__fd_retry(call, XTC_IO_WRITABLE, false, transfer_send, &message, &result);
        }
        if (XTC_UNLIKELY(rc != XTC_OK || result < 0)) {
            return rc != XTC_OK ? rc : xtc__fd_fail(&call->use, "send", (int)-result);
        }
        *n += (size_t)result;
        skip += (size_t)result;
    }
}

static int transfer_write(const char *name, int fd, const struct iovec *iov, int n_iov, size_t *n,
                          int64_t timeout_ns) {
    struct xtc__fd_call call;
    int rc = xtc__transfer_check(name, iov, n_iov);

    *n = 0;
    if (rc != XTC_OK || (rc = xtc__fd_call_begin(&call, name, fd, timeout_ns)) != XTC_OK) {
        return rc;
    }
    rc = xtc__writers_enter(&call.use, timeout_ns, &call.deadline_ns);
    rc = rc != XTC_OK ? rc : xtc__transfer_send_all(&call, iov, n_iov, n);
    /*
     * If a kill ends the fiber half way through, nobody will send the rest. The stream is then shut
     * down, so that the peer does not mistake another writer's bytes for the rest.
     */
    if (XTC_UNLIKELY(rc == XTC_E_ABORTED) && *n != 0 && xtc__kill_is_fatal(xtc__current()) &&
        xtc__fd_use_pin(&call.use)) {
        (void)call.use.sys->shutdown(fd, SHUT_WR);
        xtc__fd_use_unpin(&call.use);
    }
    xtc__writers_leave(&call.use);
    return XTC_LIKELY(rc == XTC_OK) ? rc : xtc__fd_call_end(&call, rc);
}

int xtc_net_write(int fd, const void *buf, size_t len, size_t *n, int64_t timeout_ns) {
    size_t unwanted;

    return transfer_write(__func__, fd, &(struct iovec){(void *)(uintptr_t)buf, len}, 1,
                          n != NULL ? n : &unwanted, timeout_ns);
}

int xtc_net_writev(int fd, const struct iovec *iov, int n_iov, size_t *n, int64_t timeout_ns) {
    size_t unwanted;

    return transfer_write(__func__, fd, iov, n_iov, n != NULL ? n : &unwanted, timeout_ns);
}

int xtc_net_udp_send(int fd, const void *buf, size_t len, const xtc_net_addr_t *to,
                     int64_t timeout_ns) {
    struct iovec iov = {(void *)(uintptr_t)buf, len};
    struct msghdr message = {.msg_iov = &iov, .msg_iovlen = 1};
    struct xtc__fd_call call;
    ssize_t result = 0;
    int rc = xtc__transfer_check(__func__, &iov, 1);

    if (to != NULL) {
        if (to->len == 0 || to->len > sizeof to->storage) {
            return xtc__fail(XTC_E_INVAL, __func__, "the address is not filled in");
        }
        message.msg_name = (void *)(uintptr_t)to->storage;
        message.msg_namelen = to->len;
    }
    if (rc != XTC_OK || (rc = xtc__fd_call_begin(&call, __func__, fd, timeout_ns)) != XTC_OK) {
        return rc;
    }
    rc = xtc__fd_retry(&call, XTC_IO_WRITABLE, false, transfer_send, &message, &result);
    return rc != XTC_OK || result < 0 ? transfer_fail(&call, rc, "sendmsg", result) : XTC_OK;
}

int xtc_net_udp_recv(int fd, void *buf, size_t cap, size_t *n, xtc_net_addr_t *from,
                     int64_t timeout_ns) {
    xtc_net_addr_t sender = {0};
    struct iovec iov = {buf, cap};
    struct msghdr message = {.msg_name = sender.storage,
                             .msg_namelen = sizeof sender.storage,
                             .msg_iov = &iov,
                             .msg_iovlen = 1};
    struct xtc__fd_call call;
    ssize_t result = 0;
    int rc = xtc__transfer_check(__func__, &iov, 1);

    if (n == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    *n = 0;
    if (rc != XTC_OK || (rc = xtc__fd_call_begin(&call, __func__, fd, timeout_ns)) != XTC_OK) {
        return rc;
    }
    call.competes = true;
    rc = xtc__fd_retry(&call, XTC_IO_READABLE, false, transfer_recv, &message, &result);
    if (rc != XTC_OK || result < 0) {
        return transfer_fail(&call, rc, "recvmsg", result);
    }
    *n = (size_t)result;
    if (from != NULL) {
        sender.len = message.msg_namelen;
        *from = sender;
    }
    if ((message.msg_flags & MSG_TRUNC) != 0) {
        return xtc__fail_with(XTC_E_RANGE, __func__, "the datagram was cut to %" PRIu64 " bytes",
                              cap, 0);
    }
    return XTC_OK;
}
