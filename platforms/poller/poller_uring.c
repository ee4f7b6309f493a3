/*
 * The io_uring backend, for Linux 5.13 and later. It is the epoll backend with a ring added.
 *
 * Requests collect in a list, and each wait() submits them together. So the ring's size does not
 * limit their number, and a request that is withdrawn before then costs no system call.
 *
 * A private poller on Linux 6.1 or later has a *deferred* ring (setup_uring.h), and sleeps in it.
 *  - A poll request becomes a one-shot poll. A multishot poll would keep the socket open after its
 *    close, until the thread of every ring that had polled it had been made to remove the poll.
 *  - A receive saves the system call that would follow a poll request. Its descriptor is pinned
 *    while it is submitted, since it could otherwise read from another file that reused the number.
 *  - Three kinds of poll request go to epoll, whose descriptor the ring polls. Exclusive requests
 *    do, since the ring would answer them all. A listener's do, since a poll in the ring would keep
 *    the port bound for some time after the program has died, and a restart would fail. Those on a
 *    half-closed socket do, since the ring answers them at once even if they only wait to write.
 *
 * A *plain* ring completes a request by interrupting the thread that submitted it, which makes some
 * of that thread's own system calls fail with EINTR. So a plain ring is given only file operations,
 * and none at all on the program's own threads. A poller with a plain ring sleeps in epoll, which
 * has the poll requests and also polls the ring's descriptor.
 *
 * A completion names a ring operation (struct uring_op), and not the request itself. So a poll
 * request can be withdrawn at once, and its operation completes later with no request attached.
 * Operations are reused, and a late cancel may hit an operation's next use. That is why any request
 * may finish with a result that means "try again".
 */
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>

#include "platforms/cpu/sanitizer.h"
#include "platforms/poller/poller_epoll_linux.h"
#include "platforms/poller/setup_uring.h"

enum {
    /* Since Linux 6.13, one entry to the kernel runs at most this many deferred completions. */
    URING_WORK_PER_ENTRY = 20,
    /*
     * The kernel copies cached file data inside io_uring_enter(), which delays the loop. Beyond
     * these limits, for one request and for one wait(), its worker threads are told to do the copy.
     */
    URING_INLINE_BYTES_EACH = 256 << 10,
    URING_INLINE_BYTES_IN_ALL = 2 << 20,
    /*
     * To cancel a poll, the kernel searches a hash table of only 256 chains. So once the ring has
     * this many operations, further poll requests go to epoll.
     */
    URING_POLLS_MAX = 4096,
    URING_NAP_NS = 5000000,
    URING_NS_PER_SEC = 1000000000,
};

/* The values of an entry's user data that are not pointers to a struct uring_op. */
enum { URING_IGNORED, URING_DOORBELL, URING_EPOLL };

/* A ring operation: the record of one request that is in the ring, or is queued for it. */
struct uring_op {
    struct xtc__list link;           /* in one of the lists of struct uring */
    struct xtc__io_request *request; /* NULL once withdrawn */
    bool is_queued;
    bool is_write;
    struct uring_op *next_pinned;
    struct io_uring_sqe *sqe; /* its submission entry; valid while it is in the `pinned` list */
};

struct uring {
    struct xtc__epoller epoller;
    struct io_uring *ring; /* a plain ring may be NULL until the first file operation */
    bool is_deferred;
    bool doorbell_armed, epoll_armed; /* whether a deferred ring is polling these descriptors */
    bool epoll_is_ready;
    size_t n_ops;
    size_t inline_bytes;        /* file bytes that this wait() has let the kernel copy inline */
    struct uring_op *pinned;    /* receives in the ring, not yet submitted, that have a pin */
    struct xtc__list queued;    /* not yet in the ring */
    struct xtc__list in_kernel; /* handed to the kernel */
    /* Operations that the kernel has, and whose cancel has yet to be put in the ring. */
    struct xtc__list to_cancel;
    struct xtc__list spare; /* unused operations */
};

static struct uring *uring_of(struct xtc__poller *poller) {
    return XTC_CONTAINER_OF(poller, struct uring, epoller.poller);
}

static struct uring_op *uring_first(struct xtc__list *list) {
    return XTC_CONTAINER_OF(list->next, struct uring_op, link);
}

static void uring_move(struct uring_op *op, struct xtc__list *list) {
    xtc__list_remove(&op->link);
    xtc__list_append(list, &op->link);
}

/*
 * Returns `result`, which is that of io_uring_enter(). A permanent error marks the poller as
 * failed.
 */
static int uring_checked(struct uring *self, int result) {
    if (XTC_UNLIKELY(result < 0) && !xtc__uring_error_is_transient(-result)) {
        self->epoller.poller.failure = -result;
        self->epoller.poller.failed_call = "io_uring_enter";
    }
    return result;
}

static bool uring_has_failed(const struct uring *self) {
    return XTC_UNLIKELY(self->epoller.poller.failure != 0);
}

static int uring_add_plain_ring(struct uring *self, const char **what) {
    struct io_uring *ring = NULL;
    int errnum = xtc__uring_open_plain(&ring, what);

    if (errnum == 0 && (errnum = xtc__epoller_wake_for(&self->epoller, ring->ring_fd)) != 0) {
        *what = "epoll_ctl";
        xtc__uring_release(ring);
    }
    self->ring = errnum == 0 ? ring : NULL;
    return errnum;
}

/*
 * Chooses the kind of ring for a new poller. Even a poller that cannot use a deferred ring opens
 * one briefly. That is a cheap test of whether io_uring is allowed, since the thread keeps it for
 * reuse.
 */
static int uring_start(struct uring *self, enum xtc__poller_use use, const char **what) {
    struct xtc__poller *poller = &self->epoller.poller;
    int errnum = xtc__uring_open_deferred(&self->ring, what);

    poller->does_files = use != XTC__POLLER_GUEST;
    if (errnum == 0 && use == XTC__POLLER_PRIVATE) {
        self->is_deferred = poller->needs_its_thread = self->epoller.always_registers = true;
        /* TSan must see each recv() call, to order the receiver after the sender. */
        poller->does_receives = !XTC_UNDER_TSAN;
        return 0;
    }
    if (errnum == 0) {
        xtc__uring_release(self->ring);
        self->ring = NULL;
    } else if (errnum == EINVAL) { /* before Linux 6.1 */
        errnum = uring_add_plain_ring(self, what);
    }
    if (errnum == 0 && (errnum = xtc__epoller_add_doorbell(&self->epoller)) != 0) {
        *what = "epoll_ctl";
    }
    return errnum;
}

static int uring_open(enum xtc__poller_use use, struct xtc__poller **out, const char **what) {
    struct uring *self;
    int errnum;

    if (xtc__under_valgrind()) {
        *what = "valgrind cannot see what io_uring writes";
        return ENOSYS;
    }
    errnum = xtc__epoller_make(&xtc__uring_ops, sizeof *self, out, what);
    if (errnum != 0) {
        return errnum;
    }
    self = uring_of(*out);
    xtc__list_init(&self->queued);
    xtc__list_init(&self->in_kernel);
    xtc__list_init(&self->to_cancel);
    xtc__list_init(&self->spare);
    errnum = uring_start(self, use, what);
    if (errnum != 0) {
        xtc__uring_ops.close(*out);
    }
    return errnum;
}

static int uring_submit_to_epoll(struct uring *self, struct xtc__io_request *request) {
    request->ring_op = NULL;
    return xtc__epoll_ops.submit(&self->epoller.poller, request);
}

static int uring_submit(struct xtc__poller *poller, struct xtc__io_request *request) {
    struct uring *self = uring_of(poller);
    struct uring_op *op;
    const char *what;
    int errnum;

    if (request->op == XTC__OP_POLL &&
        (!self->is_deferred || request->is_exclusive || request->is_of_listener ||
         self->n_ops >= URING_POLLS_MAX)) {
        return uring_submit_to_epoll(self, request);
    }
    if (XTC_UNLIKELY(self->ring == NULL) && (errnum = uring_add_plain_ring(self, &what)) != 0) {
        return errnum;
    }
    if (request->generation != 0) {
        (void)xtc__polled_fd_make(poller, request->fd); /* only to remember when it is drained */
    }
    if (!xtc__list_empty(&self->spare)) {
        op = uring_first(&self->spare);
        xtc__list_remove(&op->link);
    } else if ((op = malloc(sizeof *op)) == NULL) {
        return ENOMEM;
    }
    op->request = request;
    op->is_queued = true;
    op->is_write =
        request->op < XTC__OP_POLL && request->op != XTC__OP_PREAD && request->op != XTC__OP_PREADV;
    poller->n_writes += op->is_write;
    request->ring_op = op;
    xtc__list_append(&self->queued, &op->link);
    poller->has_file_queue |= request->op < XTC__OP_POLL;
    poller->n_pending++;
    self->n_ops++;
    return 0;
}

static void uring_prepare(struct io_uring_sqe *sqe, const struct uring_op *op) {
    const struct xtc__io_request *request = op->request;
    uint64_t offset = (uint64_t)request->offset;

    switch (request->op) {
    case XTC__OP_POLL:
        io_uring_prep_poll_add(sqe, request->fd, (unsigned)xtc__poll_events(request->interest));
        break;
    case XTC__OP_RECV:
        io_uring_prep_recv(sqe, request->fd, request->buf, request->len, 0);
        sqe->ioprio = IORING_RECVSEND_POLL_FIRST;
        break;
    case XTC__OP_PREAD:
        io_uring_prep_read(sqe, request->fd, request->buf, request->len, offset);
        break;
    case XTC__OP_PWRITE:
        io_uring_prep_write(sqe, request->fd, request->buf, request->len, offset);
        break;
    case XTC__OP_PREADV:
        io_uring_prep_readv(sqe, request->fd, request->buf, request->len, offset);
        break;
    case XTC__OP_PWRITEV:
        io_uring_prep_writev(sqe, request->fd, request->buf, request->len, offset);
        break;
    default:
        io_uring_prep_fsync(sqe, request->fd,
                            request->op == XTC__OP_FDATASYNC ? IORING_FSYNC_DATASYNC : 0);
    }
}

static size_t uring_file_bytes(const struct xtc__io_request *request) {
    const struct iovec *iov = request->buf;
    size_t bytes = 0;

    if (request->op != XTC__OP_PREADV && request->op != XTC__OP_PWRITEV) {
        return request->op <= XTC__OP_PWRITE ? request->len : 0;
    }
    for (uint32_t i = 0; iov != NULL && request->len <= IOV_MAX && i < request->len; i++) {
        bytes += iov[i].iov_len;
    }
    return bytes;
}

/* Has a kernel worker do a file operation, if copying its data inline would delay the loop. */
static void uring_offload_if_large(struct uring *self, struct io_uring_sqe *sqe, size_t bytes) {
    if (bytes > URING_INLINE_BYTES_EACH || self->inline_bytes + bytes > URING_INLINE_BYTES_IN_ALL) {
        sqe->flags |= IOSQE_ASYNC;
    } else {
        self->inline_bytes += bytes;
    }
}

/*
 * Pins a receive's descriptor until uring_enter() has submitted it. If the descriptor has been
 * closed, the entry gets an invalid one instead, so that the receive fails.
 */
static void uring_pin_fd(struct uring *self, struct uring_op *op, struct io_uring_sqe *sqe) {
    if (xtc__fd_pin_acquire(op->request->pin, op->request->generation)) {
        op->sqe = sqe;
        op->next_pinned = self->pinned;
        self->pinned = op;
    } else {
        sqe->fd = -1;
    }
}

/*
 * Submits the ring's entries without waiting, and releases the pins. If the kernel had no memory to
 * take every entry, the receives get an invalid descriptor, since those that remain would otherwise
 * be submitted later without a pin.
 */
static int uring_enter(struct uring *self) {
    int submitted = uring_checked(self, io_uring_submit_and_get_events(self->ring));
    bool is_short = io_uring_sq_ready(self->ring) != 0;

    for (; self->pinned != NULL; self->pinned = self->pinned->next_pinned) {
        if (is_short) {
            self->pinned->sqe->fd = -1;
        }
        xtc__fd_pin_release(self->pinned->request->pin);
    }
    return submitted;
}

/* Puts the pending cancels in the ring. Returns false if the ring filled up first. */
static bool uring_fill_cancels(struct uring *self) {
    while (!xtc__list_empty(&self->to_cancel)) {
        struct uring_op *op = uring_first(&self->to_cancel);
        struct io_uring_sqe *sqe = io_uring_get_sqe(self->ring);

        if (sqe == NULL) {
            return false;
        }
        if (op->request == NULL) { /* a withdrawn poll, which POLL_REMOVE finds faster */
            io_uring_prep_poll_remove(sqe, (uintptr_t)op);
        } else {
            io_uring_prep_cancel(sqe, op, 0);
        }
        io_uring_sqe_set_data64(sqe, URING_IGNORED);
        uring_move(op, &self->in_kernel);
    }
    return true;
}

/*
 * Makes a deferred ring poll the doorbell and the epoll descriptor. Returns false if the ring
 * filled up first. Every write to an eventfd triggers a multishot poll, so the doorbell is never
 * read.
 */
static bool uring_fill_own_polls(struct uring *self) {
    struct io_uring_sqe *sqe;

    if (!self->doorbell_armed && (sqe = io_uring_get_sqe(self->ring)) != NULL) {
        io_uring_prep_poll_multishot(sqe, self->epoller.poller.doorbell.in, POLLIN);
        io_uring_sqe_set_data64(sqe, URING_DOORBELL);
        self->doorbell_armed = true;
    }
    if (!self->epoll_armed && (sqe = io_uring_get_sqe(self->ring)) != NULL) {
        io_uring_prep_poll_add(sqe, self->epoller.fd, POLLIN);
        io_uring_sqe_set_data64(sqe, URING_EPOLL);
        self->epoll_armed = true;
    }
    return self->doorbell_armed && self->epoll_armed;
}

/* Puts the queued operations and the cancels in the ring. Returns false if it filled up first. */
static bool uring_fill(struct uring *self) {
    struct io_uring_sqe *sqe;

    if (self->is_deferred && !uring_fill_own_polls(self)) {
        return false;
    }
    while (!xtc__list_empty(&self->queued)) {
        struct uring_op *op = uring_first(&self->queued);

        if ((sqe = io_uring_get_sqe(self->ring)) == NULL) {
            return false;
        }
        uring_prepare(sqe, op);
        uring_offload_if_large(self, sqe, uring_file_bytes(op->request));
        io_uring_sqe_set_data(sqe, op);
        if (op->request->op == XTC__OP_RECV) {
            uring_pin_fd(self, op, sqe);
        }
        op->is_queued = false;
        uring_move(op, &self->in_kernel);
    }
    self->epoller.poller.has_file_queue = false;
    return uring_fill_cancels(self);
}

static void uring_free_op(struct uring *self, struct uring_op *op) {
    uring_move(op, self->spare.next);
    self->epoller.poller.n_writes -= op->is_write;
    self->epoller.poller.n_pending--;
    self->n_ops--;
}

/* Converts the result of a poll in the ring to XTC__READY_ bits, or 0 for no answer. */
static int uring_poll_result(const struct xtc__io_request *request, int res) {
    uint32_t ready;

    if (res < 0) {
        return res == -ECANCELED ? 0 : XTC__READY_ERR;
    }
    ready = xtc__poll_readiness((uint32_t)res) | ((res & POLLRDHUP) != 0 ? XTC__READY_READ : 0);
    return (int)(ready & (request->interest | XTC__READY_HUP | XTC__READY_ERR));
}

/* Frees an operation whose result is `res`, and finishes its request unless that was withdrawn. */
static void uring_complete_op(struct uring *self, struct uring_op *op, int res) {
    struct xtc__poller *poller = &self->epoller.poller;
    struct xtc__io_request *request = op->request;
    struct xtc__polled_fd *polled;

    uring_free_op(self, op);
    if (request == NULL) {
        return;
    }
    if (request->op == XTC__OP_POLL) {
        bool is_half_closed = res > 0 && (res & POLLRDHUP) != 0;

        res = uring_poll_result(request, res);
        if (res == 0 && is_half_closed && uring_submit_to_epoll(self, request) == 0) {
            return;
        }
    } else if (request->op == XTC__OP_RECV && (res == -EBADF || res == -EAGAIN)) {
        poller->does_receives &= res != -EAGAIN; /* this kernel's receives do not wait for data */
        res = -ECANCELED;
    }
    if ((polled = xtc__polled_fd_find(poller, request->fd)) != NULL) {
        polled->drained = 0;
    }
    xtc__poller_finish(poller, request, res);
}

static unsigned uring_reap(struct uring *self) {
    struct io_uring_cqe *cqe;
    unsigned count = 0;
    unsigned head;

    io_uring_for_each_cqe(self->ring, head, cqe) {
        if (cqe->user_data > URING_EPOLL) {
            uring_complete_op(self, io_uring_cqe_get_data(cqe), cqe->res);
        } else if (cqe->user_data != URING_IGNORED) {
            *(cqe->user_data == URING_EPOLL ? &self->epoll_armed : &self->doorbell_armed) =
                (cqe->flags & IORING_CQE_F_MORE) != 0;
            self->epoll_is_ready |= cqe->user_data == URING_EPOLL;
            if (cqe->res == -EBADF) { /* the program has closed one of our descriptors */
                self->epoller.poller.failure = EBADF;
                self->epoller.poller.failed_call = "a poll of its own descriptor";
            }
        }
        count++;
    }
    io_uring_cq_advance(self->ring, count);
    return count;
}

/* Submits what is in the ring, and waits for a completion. */
static void uring_sleep(struct uring *self, int64_t timeout_ns) {
    struct __kernel_timespec timeout = {timeout_ns / URING_NS_PER_SEC,
                                        timeout_ns % URING_NS_PER_SEC};
    struct io_uring_cqe *cqe;
    int result = io_uring_submit_and_wait_timeout(self->ring, &cqe, 1,
                                                  timeout_ns > 0 ? &timeout : NULL, NULL);

    if (uring_checked(self, result) == -EAGAIN || result == -ENOMEM) {
        (void)xtc__os_poll(NULL, 0, URING_NAP_NS); /* the kernel is short of memory */
    }
}

static void uring_wait_in_ring(struct uring *self, int64_t timeout_ns) {
    unsigned n_reaped = 0;

    self->inline_bytes = 0;
    while (!uring_fill(self)) {
        int submitted = uring_enter(self);
        unsigned count = uring_reap(self);

        n_reaped += count;
        if (submitted <= 0 && count == 0) { /* the kernel is short of memory, or refuses */
            (void)xtc__os_poll(NULL, 0, timeout_ns != 0 ? URING_NAP_NS : 0);
            return;
        }
    }
    if (timeout_ns == 0 || n_reaped != 0 || self->pinned != NULL) {
        (void)uring_enter(self);
    }
    if (timeout_ns != 0 && n_reaped == 0 && io_uring_cq_ready(self->ring) == 0) {
        uring_sleep(self, timeout_ns);
    }
    while ((uring_reap(self) >= URING_WORK_PER_ENTRY && self->n_ops != 0) ||
           io_uring_cq_has_overflow(self->ring)) {
        if (uring_checked(self, io_uring_get_events(self->ring)) < 0) {
            return;
        }
    }
}

static void uring_wait_in_epoll(struct uring *self, int64_t timeout_ns) {
    struct xtc__poller *poller = &self->epoller.poller;

    if (self->n_ops != 0) {
        uring_wait_in_ring(self, 0);
        if (!xtc__list_empty(&poller->done) || uring_has_failed(self)) {
            timeout_ns = 0;
        } else if (io_uring_sq_ready(self->ring) != 0 &&
                   (timeout_ns < 0 || timeout_ns > URING_NAP_NS)) {
            timeout_ns = URING_NAP_NS; /* to submit again what the kernel had no memory for */
        }
    }
    if (timeout_ns != 0 || poller->n_pending != self->n_ops) {
        xtc__epoll_ops.wait(poller, timeout_ns);
    }
    if (self->ring != NULL) {
        (void)uring_reap(self);
    }
}

static void uring_wait(struct xtc__poller *poller, int64_t timeout_ns) {
    struct uring *self = uring_of(poller);

    if (!self->is_deferred) {
        uring_wait_in_epoll(self, timeout_ns);
        return;
    }
    xtc__epoller_recheck_contended(&self->epoller);
    uring_wait_in_ring(self, xtc__list_empty(&poller->done) ? timeout_ns : 0);
    if (self->epoll_is_ready) {
        self->epoll_is_ready = false;
        xtc__epoll_ops.wait(poller, 0);
    }
}

/*
 * Submits the ring's entries, and has the kernel complete all that it can without waiting. The
 * completions stay in the ring, to be reaped later.
 */
static void uring_flush(struct uring *self) {
    unsigned n_before;

    do {
        n_before = io_uring_cq_ready(self->ring);
    } while (uring_checked(self, io_uring_submit_and_get_events(self->ring)) >= 0 &&
             io_uring_cq_ready(self->ring) - n_before >= URING_WORK_PER_ENTRY);
}

/* The cancel is submitted at once, since a poll that is in the kernel keeps its socket open. */
static bool uring_cancel(struct xtc__poller *poller, struct xtc__io_request *request) {
    struct uring *self = uring_of(poller);
    struct uring_op *op = request->ring_op;

    if (op == NULL) {
        return xtc__epoll_ops.cancel(poller, request);
    }
    if (op->is_queued) {
        uring_free_op(self, op);
        return true;
    }
    if (request->op == XTC__OP_POLL) {
        op->request = NULL;
    }
    uring_move(op, &self->to_cancel);
    (void)uring_fill_cancels(self);
    uring_flush(self);
    return request->op == XTC__OP_POLL;
}

/*
 * For a ring on which io_uring_enter() fails permanently. It finishes the requests that the kernel
 * will never touch: those that it has not taken from the ring, and those on sockets, which a
 * deferred ring carries out only inside io_uring_enter(). On a plain ring it then waits for the
 * rest.
 */
static void uring_abandon(struct uring *self) {
    const struct io_uring_sq *sq = &self->ring->sq;

    (void)uring_reap(self);
    for (unsigned next = *sq->khead; next != sq->sqe_tail; next++) {
        uint64_t user_data = sq->sqes[next & *sq->kring_mask].user_data;

        if (user_data > URING_EPOLL) {
            uring_complete_op(self, (struct uring_op *)(uintptr_t)user_data, -ECANCELED);
        }
    }
    xtc__list_splice(&self->in_kernel, &self->to_cancel);
    for (struct xtc__list *node = self->in_kernel.next, *next; node != &self->in_kernel;
         node = next) {
        struct uring_op *op = XTC_CONTAINER_OF(node, struct uring_op, link);

        next = node->next;
        if (op->request == NULL || op->request->op >= XTC__OP_POLL) {
            uring_complete_op(self, op, -ECANCELED);
        }
    }
    while (!self->is_deferred && self->n_ops != 0) { /* a plain ring needs no entry to complete */
        (void)xtc__os_poll(NULL, 0, URING_NAP_NS);
        (void)uring_reap(self);
    }
}

static bool uring_can_enter(struct uring *self) {
    return !uring_has_failed(self) || xtc__uring_try_enter(self->ring) == 0;
}

static void uring_give_back(struct xtc__poller *poller) {
    struct uring *self = uring_of(poller);

    while (!xtc__list_empty(&self->queued)) {
        uring_complete_op(self, uring_first(&self->queued), -ECANCELED);
    }
    while (!xtc__list_empty(&self->in_kernel)) {
        struct uring_op *op = uring_first(&self->in_kernel);

        if (op->request != NULL && op->request->op == XTC__OP_POLL) {
            xtc__poller_finish(poller, op->request, 0);
            op->request = NULL;
        }
        uring_move(op, &self->to_cancel);
    }
    while (self->n_ops != 0 && uring_can_enter(self)) {
        uring_wait_in_ring(self, -1);
    }
    if (self->n_ops != 0) {
        uring_abandon(self);
    }
    xtc__polled_fd_give_back(poller);
}

/*
 * Removes the polls of the doorbell and the epoll descriptor. The thread's next poller will reuse
 * the ring, so nothing of this poller's may remain in it.
 */
static void uring_remove_own_polls(struct uring *self) {
    while ((self->doorbell_armed || self->epoll_armed) && !uring_has_failed(self)) {
        struct io_uring_sqe *sqe = io_uring_get_sqe(self->ring);

        if (sqe != NULL) {
            io_uring_prep_poll_remove(sqe, self->doorbell_armed ? URING_DOORBELL : URING_EPOLL);
            io_uring_sqe_set_data64(sqe, URING_IGNORED);
        }
        uring_flush(self);
        (void)uring_reap(self);
    }
}

static void uring_close(struct xtc__poller *poller) {
    struct uring *self = uring_of(poller);

    if (self->ring != NULL) {
        uring_remove_own_polls(self);
        (uring_has_failed(self) ? xtc__uring_discard : xtc__uring_release)(self->ring);
    }
    for (struct xtc__list *node = self->spare.next, *next; node != &self->spare; node = next) {
        next = node->next;
        free(XTC_CONTAINER_OF(node, struct uring_op, link));
    }
    xtc__epoll_ops.close(poller);
}

const struct xtc__poller_ops xtc__uring_ops = {
    .name = "uring",
    .open = uring_open,
    .submit = uring_submit,
    .cancel = uring_cancel,
    .wait = uring_wait,
    .wake = xtc__poller_wake,
    .give_back = uring_give_back,
    .close = uring_close,
};
