/*
 * The io_uring backend, for Linux 5.13 and later.
 *
 * Requests gather in a list, and each wait() gives the kernel all of them in one call. So the
 * ring's size limits nothing, and a request that is withdrawn early costs no system call.
 *
 * A watch is a one-shot poll. A standing one would keep the socket open after its close, until the
 * thread of every ring that had watched it had been made to remove it.
 *
 * A receive saves the system call that would follow a watch. It is handed over inside its
 * descriptor's guard, or it could read from a later owner of the number.
 *
 * io_uring answers every poll of a half-closed socket at once, even one that asks only to write.
 * Such a watch goes on through a proxy, an epoll descriptor that is readable when the wish is met.
 * So does a listener's. A poll would keep its port bound for some time after the program has died,
 * since a ring is torn down in the background, and a restart would fail.
 *
 * The kernel's answer names a flight, not a request, so a watch can be withdrawn at once and leave
 * its flight to land empty. A cancel that comes late may hit the flight's next use, which is why
 * any request may come back as one to try again.
 */
#include <errno.h>
#include <liburing.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "platforms/poller.h"
#include "platforms/sanitizer.h"

enum {
    /* Since Linux 6.13, one entry to the kernel runs at most this many deferred completions. */
    URING_WORK_PER_ENTRY = 20,
    /* The kernel copies cached data within the call. Past these, its own threads do instead. */
    URING_INLINE_BYTES_EACH = 256 << 10,
    URING_INLINE_BYTES_IN_ALL = 2 << 20,
    URING_NAP_NS = 5000000,
    URING_NS_PER_SEC = 1000000000,
};

/* User data that is not a flight. */
enum { URING_IGNORED, URING_DOORBELL };

/* RSRC_TAGS stands for multishot polls, which came with it. */
#define URING_FEATURES (IORING_FEAT_NODROP | IORING_FEAT_EXT_ARG | IORING_FEAT_RSRC_TAGS)

struct uring_flight {
    struct xtc__list link;           /* in one of the lists below */
    struct xtc__io_request *request; /* NULL once withdrawn */
    bool is_queued;
    bool is_write;
    int proxy; /* a descriptor, or one of these */
    struct uring_flight *next_guarded;
    struct io_uring_sqe *sqe; /* while it is guarded */
};

/* With no descriptor to spare for a proxy, the watch is given back after a nap. */
enum { URING_NO_PROXY = -1, URING_NAP = -2 };

struct uring {
    struct xtc__poller poller;
    struct io_uring ring;
    bool doorbell_armed;
    size_t inline_bytes;          /* in this wait() */
    struct uring_flight *guarded; /* receives that are in the ring and not yet submitted */
    struct xtc__list queued;      /* not yet in the ring */
    struct xtc__list flying;      /* the kernel's */
    struct xtc__list to_cancel;   /* the kernel's, and their cancels are not yet in the ring */
    struct xtc__list spare;
};

unsigned xtc__uring_entries = 256;

static struct uring *uring_of(struct xtc__poller *poller) {
    return XTC_CONTAINER_OF(poller, struct uring, poller);
}

static struct uring_flight *uring_first(struct xtc__list *list) {
    return XTC_CONTAINER_OF(list->next, struct uring_flight, link);
}

static void uring_move(struct uring_flight *flight, struct xtc__list *list) {
    xtc__list_remove(&flight->link);
    xtc__list_append(list, &flight->link);
}

static int uring_make_ring(struct io_uring *ring, unsigned flags) {
    struct io_uring_params params = {.flags = flags | IORING_SETUP_CQSIZE,
                                     .cq_entries = 4 * xtc__uring_entries};
    int errnum = -io_uring_queue_init_params(xtc__uring_entries, ring, &params);

    if (errnum == 0 && (params.features & URING_FEATURES) != URING_FEATURES) {
        io_uring_queue_exit(ring);
        return ENOSYS;
    }
    return errnum;
}

static int uring_open(bool one_thread, struct xtc__poller **out, const char **what) {
    /* Linux 6.1: completions wait until this thread asks, instead of interrupting it. */
    const unsigned deferred = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN;
    struct uring *self;
    int errnum;

    if (xtc__under_valgrind()) {
        *what = "valgrind cannot see what io_uring writes";
        return ENOSYS;
    }
    errnum = xtc__poller_make(&xtc__uring_ops, sizeof *self, out, what);
    if (errnum != 0) {
        return errnum;
    }
    self = uring_of(*out);
    errnum = uring_make_ring(&self->ring, one_thread ? deferred : 0);
    /* TSan must see each receive, to know what its sender did before. */
    self->poller.does_receives = errnum == 0 && one_thread && !XTC_TSAN;
    if (errnum == EINVAL && one_thread) {
        errnum = uring_make_ring(&self->ring, 0);
    }
    if (errnum != 0) {
        *what = "io_uring_setup";
        xtc__poller_free(*out);
        return errnum;
    }
    xtc__list_init(&self->queued);
    xtc__list_init(&self->flying);
    xtc__list_init(&self->to_cancel);
    xtc__list_init(&self->spare);
    return 0;
}

static void uring_close(struct xtc__poller *poller) {
    struct uring *self = uring_of(poller);

    io_uring_queue_exit(&self->ring);
    for (struct xtc__list *node = self->spare.next, *next; node != &self->spare; node = next) {
        next = node->next;
        free(XTC_CONTAINER_OF(node, struct uring_flight, link));
    }
    xtc__poller_free(poller);
}

/* -1 if there is no descriptor for one. */
static int uring_make_proxy(const struct xtc__io_request *request) {
    struct epoll_event wish = {.events = (uint32_t)xtc__poll_events(request->interest)};
    int proxy = epoll_create1(EPOLL_CLOEXEC);

    if (proxy >= 0 && epoll_ctl(proxy, EPOLL_CTL_ADD, request->fd, &wish) != 0) {
        (void)close(proxy);
        return -1;
    }
    return proxy;
}

static int uring_submit(struct xtc__poller *poller, struct xtc__io_request *request) {
    struct uring *self = uring_of(poller);
    struct uring_flight *flight;

    if (request->generation != 0) {
        (void)xtc__watched_make(poller, request->fd); /* only to remember when it is drained */
    }
    if (!xtc__list_empty(&self->spare)) {
        flight = uring_first(&self->spare);
        xtc__list_remove(&flight->link);
    } else if ((flight = malloc(sizeof *flight)) == NULL) {
        return ENOMEM;
    }
    flight->request = request;
    flight->is_queued = true;
    flight->proxy = request->is_of_listener ? uring_make_proxy(request) : URING_NO_PROXY;
    flight->is_write = request->op < XTC__OP_WATCH && request->op != XTC__OP_PREAD &&
                       request->op != XTC__OP_PREADV;
    poller->n_writes += flight->is_write;
    request->flight = flight;
    xtc__list_append(&self->queued, &flight->link);
    poller->has_file_queue |= request->op < XTC__OP_WATCH;
    poller->n_pending++;
    return 0;
}

static void uring_prepare_watch(struct io_uring_sqe *sqe, const struct uring_flight *flight) {
    static struct __kernel_timespec nap = {0, URING_NAP_NS};
    const struct xtc__io_request *request = flight->request;

    if (flight->proxy == URING_NO_PROXY) {
        io_uring_prep_poll_add(sqe, request->fd, (unsigned)xtc__poll_events(request->interest));
    } else if (flight->proxy == URING_NAP) {
        io_uring_prep_timeout(sqe, &nap, 0, 0);
    } else {
        io_uring_prep_poll_add(sqe, flight->proxy, POLLIN);
    }
}

static void uring_prepare(struct io_uring_sqe *sqe, const struct uring_flight *flight) {
    const struct xtc__io_request *request = flight->request;
    uint64_t offset = (uint64_t)request->offset;

    switch (request->op) {
    case XTC__OP_WATCH:
        uring_prepare_watch(sqe, flight);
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
static void uring_guard(struct uring *self, struct uring_flight *flight, struct io_uring_sqe *sqe) {
    if (xtc__fd_guard_enter(flight->request->guard, flight->request->generation)) {
        flight->sqe = sqe;
        flight->next_guarded = self->guarded;
        self->guarded = flight;
    } else {
        sqe->fd = -1;
    }
}

/* Enters the kernel without waiting. Receives that it had no memory to take are spoilt likewise. */
static int uring_enter(struct uring *self) {
    int submitted = io_uring_submit_and_get_events(&self->ring);
    bool is_short = io_uring_sq_ready(&self->ring) != 0;

    for (; self->guarded != NULL; self->guarded = self->guarded->next_guarded) {
        if (is_short) {
            self->guarded->sqe->fd = -1;
        }
        xtc__fd_guard_leave(self->guarded->request->guard);
    }
    return submitted;
}

/* This and the next: false if the ring filled up first. */
static bool uring_fill_cancels(struct uring *self) {
    while (!xtc__list_empty(&self->to_cancel)) {
        struct uring_flight *flight = uring_first(&self->to_cancel);
        struct io_uring_sqe *sqe = io_uring_get_sqe(&self->ring);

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

static bool uring_fill(struct uring *self) {
    struct io_uring_sqe *sqe;

    /* Each write to an eventfd is an edge, so the doorbell is never read. */
    if (!self->doorbell_armed) {
        if ((sqe = io_uring_get_sqe(&self->ring)) == NULL) {
            return false;
        }
        io_uring_prep_poll_multishot(sqe, self->poller.doorbell.in, POLLIN);
        io_uring_sqe_set_data64(sqe, URING_DOORBELL);
        self->doorbell_armed = true;
    }
    while (!xtc__list_empty(&self->queued)) {
        struct uring_flight *flight = uring_first(&self->queued);

        if ((sqe = io_uring_get_sqe(&self->ring)) == NULL) {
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
    self->poller.has_file_queue = false;
    return uring_fill_cancels(self);
}

static void uring_free_flight(struct uring *self, struct uring_flight *flight) {
    if (flight->proxy >= 0) {
        (void)close(flight->proxy);
    }
    uring_move(flight, self->spare.next);
    self->poller.n_writes -= flight->is_write;
    self->poller.n_pending--;
}

static void uring_go_by_proxy(struct uring *self, struct uring_flight *flight) {
    int proxy = uring_make_proxy(flight->request);

    flight->proxy = proxy >= 0 ? proxy : URING_NAP;
    flight->is_queued = true;
    uring_move(flight, &self->queued);
}

static int uring_watch_result(const struct uring_flight *flight, int res) {
    struct epoll_event event = {0};

    if (flight->proxy != URING_NO_PROXY) {
        return flight->proxy >= 0 && epoll_wait(flight->proxy, &event, 1, 0) == 1
                   ? (int)xtc__poll_readiness(event.events)
                   : 0;
    }
    if (res < 0) {
        return res == -ECANCELED ? 0 : XTC__READY_ERR;
    }
    return (
        int)((xtc__poll_readiness((uint32_t)res) | ((res & POLLRDHUP) != 0 ? XTC__READY_READ : 0)) &
             (flight->request->interest | XTC__READY_HUP | XTC__READY_ERR));
}

static void uring_land(struct uring *self, struct uring_flight *flight, int res) {
    struct xtc__io_request *request = flight->request;

    if (request != NULL && request->op == XTC__OP_WATCH) {
        bool is_half_closed = flight->proxy == URING_NO_PROXY && res > 0 && (res & POLLRDHUP) != 0;

        res = uring_watch_result(flight, res);
        if (res == 0 && is_half_closed) {
            uring_go_by_proxy(self, flight);
            return;
        }
    } else if (request != NULL && request->op == XTC__OP_RECV &&
               (res == -EBADF || res == -EAGAIN)) {
        self->poller.does_receives &= res != -EAGAIN; /* this kernel does not wait */
        res = -ECANCELED;
    }
    if (request != NULL) {
        struct xtc__watched *watched = xtc__watched_find(&self->poller, request->fd);

        if (watched != NULL) {
            watched->drained = 0;
        }
        xtc__poller_finish(&self->poller, request, res);
    }
    uring_free_flight(self, flight);
}

static unsigned uring_reap(struct uring *self) {
    struct io_uring_cqe *cqe;
    unsigned count = 0;
    unsigned head;

    io_uring_for_each_cqe(&self->ring, head, cqe) {
        if (cqe->user_data == URING_DOORBELL) {
            self->doorbell_armed = (cqe->flags & IORING_CQE_F_MORE) != 0;
        } else if (cqe->user_data != URING_IGNORED) {
            uring_land(self, io_uring_cqe_get_data(cqe), cqe->res);
        }
        count++;
    }
    io_uring_cq_advance(&self->ring, count);
    return count;
}

static void uring_wait(struct xtc__poller *poller, int64_t timeout_ns) {
    struct uring *self = uring_of(poller);
    unsigned n_reaped = 0;
    struct io_uring_cqe *cqe;

    self->inline_bytes = 0;
    while (!uring_fill(self)) {
        int submitted = uring_enter(self);
        unsigned count = uring_reap(self);

        n_reaped += count;
        if (submitted <= 0 && count == 0) { /* the kernel is short of memory */
            (void)xtc__os_poll(NULL, 0, timeout_ns != 0 ? URING_NAP_NS : 0);
            return;
        }
    }
    if (timeout_ns == 0 || n_reaped != 0 || self->guarded != NULL) {
        (void)uring_enter(self);
    }
    if (timeout_ns != 0 && n_reaped == 0 && io_uring_cq_ready(&self->ring) == 0) {
        struct __kernel_timespec timeout = {timeout_ns / URING_NS_PER_SEC,
                                            timeout_ns % URING_NS_PER_SEC};

        (void)io_uring_submit_and_wait_timeout(&self->ring, &cqe, 1,
                                               timeout_ns > 0 ? &timeout : NULL, NULL);
    }
    while ((uring_reap(self) >= URING_WORK_PER_ENTRY && poller->n_pending != 0) ||
           io_uring_cq_has_overflow(&self->ring)) {
        if (io_uring_get_events(&self->ring) < 0) {
            return;
        }
    }
}

/* Submits, and has the kernel finish all that it can. The answers stay in the ring. */
static void uring_flush(struct uring *self) {
    unsigned n_before;

    do {
        n_before = io_uring_cq_ready(&self->ring);
    } while (io_uring_submit_and_get_events(&self->ring) >= 0 &&
             io_uring_cq_ready(&self->ring) - n_before >= URING_WORK_PER_ENTRY);
}

/* It enters the kernel at once, since a poll in flight keeps its socket open. */
static bool uring_cancel(struct xtc__poller *poller, struct xtc__io_request *request) {
    struct uring *self = uring_of(poller);
    struct uring_flight *flight = request->flight;

    if (flight->is_queued) {
        uring_free_flight(self, flight);
        return true;
    }
    if (request->op == XTC__OP_WATCH) {
        flight->request = NULL;
    }
    uring_move(flight, &self->to_cancel);
    (void)uring_fill_cancels(self);
    uring_flush(self);
    return request->op == XTC__OP_WATCH;
}

static void uring_give_back(struct xtc__poller *poller) {
    struct uring *self = uring_of(poller);

    while (!xtc__list_empty(&self->queued)) {
        uring_land(self, uring_first(&self->queued), -ECANCELED);
    }
    while (!xtc__list_empty(&self->flying)) {
        struct uring_flight *flight = uring_first(&self->flying);

        if (flight->request != NULL && flight->request->op == XTC__OP_WATCH) {
            xtc__poller_finish(poller, flight->request, 0);
            flight->request = NULL;
        }
        uring_move(flight, &self->to_cancel);
    }
    while (poller->n_pending != 0) {
        uring_wait(poller, -1);
    }
}

const struct xtc__poller_ops xtc__uring_ops = {
    .name = "uring",
    .does_files = true,
    .open = uring_open,
    .submit = uring_submit,
    .cancel = uring_cancel,
    .wait = uring_wait,
    .ring = xtc__poller_ring,
    .give_back = uring_give_back,
    .close = uring_close,
};
