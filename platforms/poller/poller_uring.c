/*
 * The io_uring backend, for Linux 5.13 and later. It is the epoll backend with a ring added.
 *
 * Requests gather in a list, and each wait() gives the kernel all of them in one call. So the
 * ring's size limits nothing, and a request that is withdrawn early costs no system call.
 *
 * A private poller on Linux 6.1 or later has a *deferred* ring (setup_uring.h), and sleeps in it.
 *  - A watch is a one-shot poll. A standing one would keep the socket open after its close, until
 *    the thread of every ring that had watched it had been made to remove it.
 *  - A receive saves the system call that would follow a watch. It is handed over inside its
 *    descriptor's guard, or it could read from a later owner of the number.
 *  - Three kinds of watch go to epoll, whose descriptor the ring polls. Exclusive ones, since the
 *    ring would answer them all. A listener's, since a poll would keep its port bound for some time
 *    after the program has died, and a restart would fail. And that of a half-closed socket, which
 *    the ring answers at once even if it asks only to write.
 *
 * Any other ring completes a request by interrupting the thread that made it, which fails some of
 * that thread's own system calls with EINTR. So it gets only file operations, and none at all on
 * the program's threads. Such a poller sleeps in epoll, which has the watches and polls the ring.
 *
 * The kernel's answer names a flight, our record of one request in the ring. So a watch can be
 * withdrawn at once, and leave its flight to land empty. A cancel that comes late may hit the
 * flight's next use, which is why any request may come back as one to try again.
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
    /* The kernel copies cached data within the call. Past these, its own threads do instead. */
    URING_INLINE_BYTES_EACH = 256 << 10,
    URING_INLINE_BYTES_IN_ALL = 2 << 20,
    /* The kernel finds a poll to cancel in a table of 256 chains, so further watches use epoll. */
    URING_POLLS_MAX = 4096,
    URING_NAP_NS = 5000000,
    URING_NS_PER_SEC = 1000000000,
};

/* User data that is not a flight. */
enum { URING_IGNORED, URING_DOORBELL, URING_EPOLL };

struct uring_op {
    struct xtc__list link;           /* in one of the lists below */
    struct xtc__io_request *request; /* NULL once withdrawn */
    bool is_queued;
    bool is_write;
    struct uring_op *next_guarded;
    struct io_uring_sqe *sqe; /* while it is guarded */
};

struct uring {
    struct xtc__epoller epoller;
    struct io_uring *ring; /* one that is not deferred may be NULL until the first file operation */
    bool is_deferred;
    bool doorbell_armed, epoll_armed; /* a deferred ring's polls of those two */
    bool epoll_is_ready;
    size_t n_ops;
    size_t inline_bytes;        /* in this wait() */
    struct uring_op *guarded;   /* receives that are in the ring and not yet submitted */
    struct xtc__list queued;    /* not yet in the ring */
    struct xtc__list flying;    /* the kernel's */
    struct xtc__list to_cancel; /* the kernel's, and their cancels are not yet in the ring */
    struct xtc__list spare;
};

static struct uring *uring_of(struct xtc__poller *poller) {
    return XTC_CONTAINER_OF(poller, struct uring, epoller.poller);
}

static struct uring_op *uring_first(struct xtc__list *list) {
    return XTC_CONTAINER_OF(list->next, struct uring_op, link);
}

static void uring_move(struct uring_op *flight, struct xtc__list *list) {
    xtc__list_remove(&flight->link);
    xtc__list_append(list, &flight->link);
}

/* Passes on the result of io_uring_enter(), and notes an error that will not go away. */
static int uring_checked(struct uring *self, int result) {
    if (XTC_UNLIKELY(result < 0) && !xtc__uring_error_is_passing(-result)) {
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

/* The thread's deferred ring is at hand, so it also serves to show that io_uring is allowed. */
static int uring_start(struct uring *self, enum xtc__poller_use use, const char **what) {
    struct xtc__poller *poller = &self->epoller.poller;
    int errnum = xtc__uring_open_deferred(&self->ring, what);

    poller->does_files = use != XTC__POLLER_GUEST;
    if (errnum == 0 && use == XTC__POLLER_PRIVATE) {
        self->is_deferred = poller->needs_its_thread = self->epoller.always_registers = true;
        /* TSan must see each receive, to know what its sender did before. */
        poller->does_receives = !XTC_TSAN;
        return 0;
    }
    if (errnum == 0) {
        xtc__uring_release(self->ring);
        self->ring = NULL;
    } else if (errnum == EINVAL) { /* before Linux 6.1 */
        errnum = uring_add_plain_ring(self, what);
    }
    if (errnum == 0 && (errnum = xtc__epoller_hear_doorbell(&self->epoller)) != 0) {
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
    xtc__list_init(&self->flying);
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
    struct uring_op *flight;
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
        flight = uring_first(&self->spare);
        xtc__list_remove(&flight->link);
    } else if ((flight = malloc(sizeof *flight)) == NULL) {
        return ENOMEM;
    }
    flight->request = request;
    flight->is_queued = true;
    flight->is_write =
        request->op < XTC__OP_POLL && request->op != XTC__OP_PREAD && request->op != XTC__OP_PREADV;
    poller->n_writes += flight->is_write;
    request->ring_op = flight;
    xtc__list_append(&self->queued, &flight->link);
    poller->has_file_queue |= request->op < XTC__OP_POLL;
    poller->n_pending++;
    self->n_ops++;
    return 0;
}

static void uring_prepare(struct io_uring_sqe *sqe, const struct uring_op *flight) {
    const struct xtc__io_request *request = flight->request;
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

static void uring_spare_the_loop(struct uring *self, struct io_uring_sqe *sqe, size_t bytes) {
    if (bytes > URING_INLINE_BYTES_EACH || self->inline_bytes + bytes > URING_INLINE_BYTES_IN_ALL) {
        sqe->flags |= IOSQE_ASYNC;
    } else {
        self->inline_bytes += bytes;
    }
}

/* One whose descriptor has been closed goes with a bad one, and so fails. */
static void uring_guard(struct uring *self, struct uring_op *flight, struct io_uring_sqe *sqe) {
    if (xtc__fd_pin_acquire(flight->request->pin, flight->request->generation)) {
        flight->sqe = sqe;
        flight->next_guarded = self->guarded;
        self->guarded = flight;
    } else {
        sqe->fd = -1;
    }
}

/* Enters the kernel without waiting. Receives that it had no memory to take are spoilt likewise. */
static int uring_enter(struct uring *self) {
    int submitted = uring_checked(self, io_uring_submit_and_get_events(self->ring));
    bool is_short = io_uring_sq_ready(self->ring) != 0;

    for (; self->guarded != NULL; self->guarded = self->guarded->next_guarded) {
        if (is_short) {
            self->guarded->sqe->fd = -1;
        }
        xtc__fd_pin_release(self->guarded->request->pin);
    }
    return submitted;
}

/* This and the next two: false if the ring filled up first. */
static bool uring_fill_cancels(struct uring *self) {
    while (!xtc__list_empty(&self->to_cancel)) {
        struct uring_op *flight = uring_first(&self->to_cancel);
        struct io_uring_sqe *sqe = io_uring_get_sqe(self->ring);

        if (sqe == NULL) {
            return false;
        }
        if (flight->request == NULL) { /* a watch, which is found faster as what it is */
            io_uring_prep_poll_remove(sqe, (uintptr_t)flight);
        } else {
            io_uring_prep_cancel(sqe, flight, 0);
        }
        io_uring_sqe_set_data64(sqe, URING_IGNORED);
        uring_move(flight, &self->flying);
    }
    return true;
}

/* Each write to an eventfd is an edge, so the doorbell is never read. */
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

static bool uring_fill(struct uring *self) {
    struct io_uring_sqe *sqe;

    if (self->is_deferred && !uring_fill_own_polls(self)) {
        return false;
    }
    while (!xtc__list_empty(&self->queued)) {
        struct uring_op *flight = uring_first(&self->queued);

        if ((sqe = io_uring_get_sqe(self->ring)) == NULL) {
            return false;
        }
        uring_prepare(sqe, flight);
        uring_spare_the_loop(self, sqe, uring_file_bytes(flight->request));
        io_uring_sqe_set_data(sqe, flight);
        if (flight->request->op == XTC__OP_RECV) {
            uring_guard(self, flight, sqe);
        }
        flight->is_queued = false;
        uring_move(flight, &self->flying);
    }
    self->epoller.poller.has_file_queue = false;
    return uring_fill_cancels(self);
}

static void uring_free_op(struct uring *self, struct uring_op *flight) {
    uring_move(flight, self->spare.next);
    self->epoller.poller.n_writes -= flight->is_write;
    self->epoller.poller.n_pending--;
    self->n_ops--;
}

/* XTC__READY_ bits for the result of a poll. */
static int uring_watch_result(const struct xtc__io_request *request, int res) {
    uint32_t ready;

    if (res < 0) {
        return res == -ECANCELED ? 0 : XTC__READY_ERR;
    }
    ready = xtc__poll_readiness((uint32_t)res) | ((res & POLLRDHUP) != 0 ? XTC__READY_READ : 0);
    return (int)(ready & (request->interest | XTC__READY_HUP | XTC__READY_ERR));
}

static void uring_land(struct uring *self, struct uring_op *flight, int res) {
    struct xtc__poller *poller = &self->epoller.poller;
    struct xtc__io_request *request = flight->request;
    struct xtc__polled_fd *watched;

    uring_free_op(self, flight);
    if (request == NULL) {
        return;
    }
    if (request->op == XTC__OP_POLL) {
        bool is_half_closed = res > 0 && (res & POLLRDHUP) != 0;

        res = uring_watch_result(request, res);
        if (res == 0 && is_half_closed && uring_submit_to_epoll(self, request) == 0) {
            return;
        }
    } else if (request->op == XTC__OP_RECV && (res == -EBADF || res == -EAGAIN)) {
        poller->does_receives &= res != -EAGAIN; /* this kernel does not wait */
        res = -ECANCELED;
    }
    if ((watched = xtc__polled_fd_find(poller, request->fd)) != NULL) {
        watched->drained = 0;
    }
    xtc__poller_finish(poller, request, res);
}

static unsigned uring_reap(struct uring *self) {
    struct io_uring_cqe *cqe;
    unsigned count = 0;
    unsigned head;

    io_uring_for_each_cqe(self->ring, head, cqe) {
        if (cqe->user_data > URING_EPOLL) {
            uring_land(self, io_uring_cqe_get_data(cqe), cqe->res);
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
    if (timeout_ns == 0 || n_reaped != 0 || self->guarded != NULL) {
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

/* Submits, and has the kernel finish all that it can. The answers stay in the ring. */
static void uring_flush(struct uring *self) {
    unsigned n_before;

    do {
        n_before = io_uring_cq_ready(self->ring);
    } while (uring_checked(self, io_uring_submit_and_get_events(self->ring)) >= 0 &&
             io_uring_cq_ready(self->ring) - n_before >= URING_WORK_PER_ENTRY);
}

/* It enters the kernel at once, since a poll in flight keeps its socket open. */
static bool uring_cancel(struct xtc__poller *poller, struct xtc__io_request *request) {
    struct uring *self = uring_of(poller);
    struct uring_op *flight = request->ring_op;

    if (flight == NULL) {
        return xtc__epoll_ops.cancel(poller, request);
    }
    if (flight->is_queued) {
        uring_free_op(self, flight);
        return true;
    }
    if (request->op == XTC__OP_POLL) {
        flight->request = NULL;
    }
    uring_move(flight, &self->to_cancel);
    (void)uring_fill_cancels(self);
    uring_flush(self);
    return request->op == XTC__OP_POLL;
}

/*
 * Gives back what a ring that can no longer be entered will never touch: requests that it has not
 * taken, and those on sockets, which a deferred ring carries out only when it is entered.
 */
static void uring_abandon(struct uring *self) {
    const struct io_uring_sq *sq = &self->ring->sq;

    (void)uring_reap(self);
    for (unsigned next = *sq->khead; next != sq->sqe_tail; next++) {
        uint64_t user_data = sq->sqes[next & *sq->kring_mask].user_data;

        if (user_data > URING_EPOLL) {
            uring_land(self, (struct uring_op *)(uintptr_t)user_data, -ECANCELED);
        }
    }
    xtc__list_splice(&self->flying, &self->to_cancel);
    for (struct xtc__list *node = self->flying.next, *next; node != &self->flying; node = next) {
        struct uring_op *flight = XTC_CONTAINER_OF(node, struct uring_op, link);

        next = node->next;
        if (flight->request == NULL || flight->request->op >= XTC__OP_POLL) {
            uring_land(self, flight, -ECANCELED);
        }
    }
    while (!self->is_deferred && self->n_ops != 0) { /* its answers come unasked */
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
        uring_land(self, uring_first(&self->queued), -ECANCELED);
    }
    while (!xtc__list_empty(&self->flying)) {
        struct uring_op *flight = uring_first(&self->flying);

        if (flight->request != NULL && flight->request->op == XTC__OP_POLL) {
            xtc__poller_finish(poller, flight->request, 0);
            flight->request = NULL;
        }
        uring_move(flight, &self->to_cancel);
    }
    while (self->n_ops != 0 && uring_can_enter(self)) {
        uring_wait_in_ring(self, -1);
    }
    if (self->n_ops != 0) {
        uring_abandon(self);
    }
    xtc__polled_fd_give_back(poller);
}

/* The ring serves the thread's next poller, so it must be left with nothing of this one's. */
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
