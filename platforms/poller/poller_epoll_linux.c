/*
 * The epoll backend. Every registration is edge-triggered and outlasts its watch, so a watch on a
 * socket whose generation is known makes no system call. For any other descriptor each watch
 * registers again, which also makes the kernel report what is ready already.
 *
 * The program may have closed such a socket with close(), and its number may be another's now. So a
 * watch that has relied on an old registration, and has heard nothing for 5 to 10 ms, is audited:
 * it registers after all.
 *
 * An event carries the `index` of its registration, so one from before the number was reused, or
 * from a file that lives on under another number, is told apart and dropped.
 */
#include "platforms/poller/poller_epoll_linux.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "platforms/cpu/sanitizer.h"

enum {
    /* After so many events in a row that nobody waited for, the descriptor's user has left. */
    EPOLLER_UNCLAIMED_MAX = 8,
    EPOLLER_NS_PER_MS = 1000000,
    EPOLLER_AUDIT_NS = 5 * EPOLLER_NS_PER_MS,
};

/* The user data of an event that only ends the wait. */
#define EPOLLER_NO_WATCH UINT64_MAX

static struct xtc__epoller *epoller_of(struct xtc__poller *poller) {
    return XTC_CONTAINER_OF(poller, struct xtc__epoller, poller);
}

static void epoller_close(struct xtc__poller *poller) {
    if (epoller_of(poller)->fd >= 0 && poller->failure != EBADF) {
        (void)close(epoller_of(poller)->fd);
    }
    xtc__poller_free(poller);
}

int xtc__epoller_make(const struct xtc__poller_ops *ops, size_t bytes, struct xtc__poller **out,
                      const char **what) {
    int errnum = xtc__poller_make(ops, bytes, out, what);
    struct xtc__epoller *self;

    if (errnum != 0) {
        return errnum;
    }
    self = epoller_of(*out);
    xtc__list_init(&self->contended);
    xtc__list_init(&self->aged);
    xtc__list_init(&self->young);
    xtc__os_reserve_stdio();
    self->fd = xtc__os_above_stdio(epoll_create1(EPOLL_CLOEXEC));
    if (self->fd < 0) {
        errnum = errno;
        *what = "epoll_create1";
        epoller_close(*out);
    }
    return errnum;
}

static int epoller_add_own(const struct xtc__epoller *self, int fd, uint32_t events) {
    struct epoll_event event = {.events = events, .data.u64 = EPOLLER_NO_WATCH};

    return epoll_ctl(self->fd, EPOLL_CTL_ADD, fd, &event) == 0 ? 0 : errno;
}

/* Each write to an eventfd is an edge, so the doorbell is never read. */
int xtc__epoller_hear_doorbell(struct xtc__epoller *self) {
    return epoller_add_own(self, self->poller.doorbell.in, EPOLLIN | EPOLLET);
}

int xtc__epoller_wake_for(struct xtc__epoller *self, int fd) {
    return epoller_add_own(self, fd, EPOLLIN);
}

static int epoller_open(enum xtc__poller_use use, struct xtc__poller **out, const char **what) {
    int errnum = xtc__epoller_make(&xtc__epoll_ops, sizeof(struct xtc__epoller), out, what);

    (void)use;
    if (errnum == 0 && (errnum = xtc__epoller_hear_doorbell(epoller_of(*out))) != 0) {
        *what = "epoll_ctl";
        epoller_close(*out);
    }
    return errnum;
}

/*
 * Another thread may be closing `fd`. That does no harm, since only this one changes the set and a
 * new owner of the number registers anew. TSan would report it, so there the call goes round libc.
 */
static int epoller_control(const struct xtc__epoller *self, int op, int fd,
                           struct epoll_event *event) {
    int result = XTC_TSAN ? (int)syscall(SYS_epoll_ctl, self->fd, op, fd, event)
                          : epoll_ctl(self->fd, op, fd, event);

    return result == 0 ? 0 : errno;
}

static void epoller_cancel_recheck(struct xtc__polled_fd *watched) {
    xtc__list_remove(&watched->recheck);
    xtc__list_init(&watched->recheck);
}

/* Registers the descriptor of `request` for it and for the watches that are there. */
static int epoller_register(struct xtc__epoller *self, struct xtc__polled_fd *watched,
                            const struct xtc__io_request *request) {
    bool is_same = request->generation != 0 && request->generation == watched->generation;
    uint32_t interest =
        request->interest | xtc__polled_fd_interest(watched) | (is_same ? watched->interest : 0);
    struct epoll_event event = {
        .events = EPOLLET | (uint32_t)xtc__poll_events(interest) |
                  ((interest & XTC__READY_READ) != 0 ? EPOLLRDHUP | EPOLLPRI : 0),
        .data.u64 = (uint64_t)(watched->index + 1) << 32 | (uint32_t)request->fd,
    };
    bool seems_known = watched->interest != 0 && (is_same || request->generation == 0);
    int errnum =
        epoller_control(self, seems_known ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, request->fd, &event);

    /* ENOENT: the number has a new owner that the library never saw, and it may not be TCP. */
    watched->never_drained = is_same && (watched->never_drained || errnum == ENOENT);
    if (errnum == ENOENT || errnum == EEXIST) {
        errnum =
            epoller_control(self, seems_known ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, request->fd, &event);
    }
    if (errnum != 0) {
        return errnum;
    }
    watched->index++;
    watched->generation = request->generation;
    watched->interest = interest;
    watched->missed_event = false;
    epoller_cancel_recheck(watched);
    return 0;
}

static int epoller_submit(struct xtc__poller *poller, struct xtc__io_request *request) {
    struct xtc__epoller *self = epoller_of(poller);
    struct xtc__polled_fd *watched = xtc__polled_fd_make(poller, request->fd);

    if (watched == NULL) {
        return ENOMEM;
    }
    if (request->generation == 0 || request->generation != watched->generation ||
        (request->interest & ~watched->interest) != 0 || watched->missed_event ||
        self->always_registers) {
        int errnum = epoller_register(self, watched, request);

        if (errnum != 0) {
            return errnum;
        }
    } else if (xtc__list_empty(&watched->recheck)) {
        xtc__list_append(&self->young, &watched->recheck);
    }
    watched->n_unclaimed = 0;
    xtc__polled_fd_add(poller, watched, request);
    return 0;
}

static bool epoller_cancel(struct xtc__poller *poller, struct xtc__io_request *request) {
    xtc__polled_fd_remove(poller, xtc__polled_fd_find(poller, request->fd), request);
    return true;
}

/* Empties a list. The watches of a descriptor that cannot be registered go back to find out why. */
static void epoller_recheck(struct xtc__epoller *self, struct xtc__list *list) {
    while (!xtc__list_empty(list)) {
        struct xtc__polled_fd *watched =
            XTC_CONTAINER_OF(list->next, struct xtc__polled_fd, recheck);
        const struct xtc__list *watches =
            xtc__list_empty(&watched->requests) ? &watched->exclusive : &watched->requests;

        epoller_cancel_recheck(watched);
        if (!xtc__list_empty(watches) &&
            epoller_register(self, watched,
                             XTC_CONTAINER_OF(watches->prev, struct xtc__io_request, link)) != 0) {
            watched->generation = 0;
            xtc__polled_fd_drop(&self->poller, watched);
        }
    }
}

void xtc__epoller_recheck_contended(struct xtc__epoller *self) {
    epoller_recheck(self, &self->contended);
}

/* Audits what is due. Returns whether any descriptor still awaits an audit. */
static bool epoller_audit(struct xtc__epoller *self) {
    struct timespec now;
    int64_t now_ns;

    if (xtc__list_empty(&self->young) && xtc__list_empty(&self->aged)) {
        return false;
    }
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    now_ns = now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
    if (now_ns >= self->next_audit_ns) {
        epoller_recheck(self, &self->aged);
        xtc__list_splice(&self->aged, &self->young);
        self->next_audit_ns = now_ns + EPOLLER_AUDIT_NS;
    }
    return !xtc__list_empty(&self->young) || !xtc__list_empty(&self->aged);
}

static void epoller_take(struct xtc__epoller *self, const struct epoll_event *event) {
    int fd = (int)(uint32_t)event->data.u64;
    struct xtc__polled_fd *watched = xtc__polled_fd_find(&self->poller, fd);

    if (watched->index != event->data.u64 >> 32) {
        return;
    }
    watched->never_drained |= (event->events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR | EPOLLPRI)) != 0;
    /* The loop's running task may have found the socket not ready, and be about to watch it. */
    watched->missed_event |= self->poller.is_visited;
    if (!xtc__polled_fd_answer(&self->poller, watched, xtc__poll_readiness(event->events)) &&
        xtc__polled_fd_interest(watched) == 0 && ++watched->n_unclaimed == EPOLLER_UNCLAIMED_MAX) {
        (void)epoller_control(self, EPOLL_CTL_DEL, fd, NULL);
        watched->generation = 0;
        watched->interest = 0;
    }
    if (!xtc__list_empty(&watched->exclusive)) {
        epoller_cancel_recheck(watched);
        xtc__list_append(&self->contended, &watched->recheck);
    } else if (xtc__polled_fd_interest(watched) == 0) {
        epoller_cancel_recheck(watched);
    }
}

/* epoll_wait() counts milliseconds. It gets the whole ones, and a rest is waited out on its fd. */
static int epoller_get_events(struct xtc__epoller *self, int64_t timeout_ns) {
    int64_t timeout_ms = timeout_ns < 0 ? -1 : timeout_ns / EPOLLER_NS_PER_MS;
    struct pollfd own = {.fd = self->fd, .events = POLLIN};
    int count;

    if (timeout_ms == 0 && timeout_ns != 0 && xtc__os_poll(&own, 1, timeout_ns) <= 0) {
        return 0;
    }
    count = epoll_wait(self->fd, self->events, XTC__EPOLLER_BATCH,
                       timeout_ms < INT_MAX ? (int)timeout_ms : INT_MAX);
    if (count < 0 && errno != EINTR) {
        /* EINVAL: the program has closed our descriptor, and its number is another's. */
        self->poller.failure = errno == EINVAL ? EBADF : errno;
        self->poller.failed_call = "epoll_wait";
    }
    return count;
}

static void epoller_wait(struct xtc__poller *poller, int64_t timeout_ns) {
    struct xtc__epoller *self = epoller_of(poller);
    int count;

    xtc__epoller_recheck_contended(self);
    if (epoller_audit(self) && (timeout_ns < 0 || timeout_ns > EPOLLER_AUDIT_NS)) {
        timeout_ns = EPOLLER_AUDIT_NS;
    }
    count = epoller_get_events(self, xtc__list_empty(&poller->done) ? timeout_ns : 0);
    for (int i = 0; i < count; i++) {
        if (self->events[i].data.u64 != EPOLLER_NO_WATCH) {
            epoller_take(self, &self->events[i]);
        }
    }
}

const struct xtc__poller_ops xtc__epoll_ops = {
    .name = "epoll",
    .open = epoller_open,
    .submit = epoller_submit,
    .cancel = epoller_cancel,
    .wait = epoller_wait,
    .wake = xtc__poller_wake,
    .give_back = xtc__polled_fd_give_back,
    .close = epoller_close,
};
