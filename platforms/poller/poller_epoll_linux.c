/*
 * The epoll backend. Every registration is edge-triggered, and stays in place after its poll
 * request has finished. So a request on a socket whose generation is already registered makes no
 * system call. For any other descriptor each request registers again, which also makes the kernel
 * report whether it is ready already.
 *
 * The program may have closed a registered socket with a plain close(), and its number may belong
 * to another file by now. So a request that relied on an old registration, and has had no event for
 * 5 to 10 ms, is *audited*: its descriptor is registered again after all.
 *
 * Each event carries the `index` of its registration. That identifies stale events, which are
 * dropped: those from before the number was reused, and those from a file that is still open under
 * another number.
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
    /* A descriptor is unregistered after this many events in a row that no request waited for. */
    EPOLLER_UNCLAIMED_MAX = 8,
    EPOLLER_NS_PER_MS = 1000000,
    EPOLLER_AUDIT_NS = 5 * EPOLLER_NS_PER_MS,
};

/* The user data of an event that only ends the wait. */
#define EPOLLER_WAKE_ONLY UINT64_MAX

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
    struct epoll_event event = {.events = events, .data.u64 = EPOLLER_WAKE_ONLY};

    return epoll_ctl(self->fd, EPOLL_CTL_ADD, fd, &event) == 0 ? 0 : errno;
}

/* Every write to an eventfd causes a new edge-triggered event, so the doorbell is never read. */
int xtc__epoller_add_doorbell(struct xtc__epoller *self) {
    return epoller_add_own(self, self->poller.doorbell.in, EPOLLIN | EPOLLET);
}

int xtc__epoller_wake_for(struct xtc__epoller *self, int fd) {
    return epoller_add_own(self, fd, EPOLLIN);
}

static int epoller_open(enum xtc__poller_use use, struct xtc__poller **out, const char **what) {
    int errnum = xtc__epoller_make(&xtc__epoll_ops, sizeof(struct xtc__epoller), out, what);

    (void)use;
    if (errnum == 0 && (errnum = xtc__epoller_add_doorbell(epoller_of(*out))) != 0) {
        *what = "epoll_ctl";
        epoller_close(*out);
    }
    return errnum;
}

/*
 * Calls epoll_ctl(), and returns 0 or an errno. Another thread may be closing `fd`. That does no
 * harm, since only this thread changes the epoll set, and a new file with the same number is
 * registered afresh. TSan would report a race, so under TSan the call bypasses libc.
 */
static int epoller_control(const struct xtc__epoller *self, int op, int fd,
                           struct epoll_event *event) {
    int result = XTC_UNDER_TSAN ? (int)syscall(SYS_epoll_ctl, self->fd, op, fd, event)
                                : epoll_ctl(self->fd, op, fd, event);

    return result == 0 ? 0 : errno;
}

static void epoller_cancel_recheck(struct xtc__polled_fd *polled) {
    xtc__list_remove(&polled->recheck);
    xtc__list_init(&polled->recheck);
}

/*
 * Registers the descriptor of `request`, for the events that it and the descriptor's other requests
 * wait for. Returns 0 or an errno.
 */
static int epoller_register(struct xtc__epoller *self, struct xtc__polled_fd *polled,
                            const struct xtc__io_request *request) {
    bool is_same = request->generation != 0 && request->generation == polled->generation;
    uint32_t interest =
        request->interest | xtc__polled_fd_interest(polled) | (is_same ? polled->interest : 0);
    struct epoll_event event = {
        .events = EPOLLET | (uint32_t)xtc__poll_events(interest) |
                  ((interest & XTC__READY_READ) != 0 ? EPOLLRDHUP | EPOLLPRI : 0),
        .data.u64 = (uint64_t)(polled->index + 1) << 32 | (uint32_t)request->fd,
    };
    bool seems_known = polled->interest != 0 && (is_same || request->generation == 0);
    int errnum =
        epoller_control(self, seems_known ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, request->fd, &event);

    /*
     * ENOENT means that the number was reused without the library's knowledge. The new file may not
     * be a TCP socket, so a short read does not show that it is drained.
     */
    polled->never_drained = is_same && (polled->never_drained || errnum == ENOENT);
    if (errnum == ENOENT || errnum == EEXIST) {
        errnum =
            epoller_control(self, seems_known ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, request->fd, &event);
    }
    if (errnum != 0) {
        return errnum;
    }
    polled->index++;
    polled->generation = request->generation;
    polled->interest = interest;
    polled->missed_event = false;
    epoller_cancel_recheck(polled);
    return 0;
}

static int epoller_submit(struct xtc__poller *poller, struct xtc__io_request *request) {
    struct xtc__epoller *self = epoller_of(poller);
    struct xtc__polled_fd *polled = xtc__polled_fd_make(poller, request->fd);

    if (polled == NULL) {
        return ENOMEM;
    }
    if (request->generation == 0 || request->generation != polled->generation ||
        (request->interest & ~polled->interest) != 0 || polled->missed_event ||
        self->always_registers) {
        int errnum = epoller_register(self, polled, request);

        if (errnum != 0) {
            return errnum;
        }
    } else if (xtc__list_empty(&polled->recheck)) {
        xtc__list_append(&self->young, &polled->recheck);
    }
    polled->n_unclaimed = 0;
    xtc__polled_fd_add(poller, polled, request);
    return 0;
}

static bool epoller_cancel(struct xtc__poller *poller, struct xtc__io_request *request) {
    xtc__polled_fd_remove(poller, xtc__polled_fd_find(poller, request->fd), request);
    return true;
}

/*
 * Registers each descriptor in `list` again, and empties the list. If a registration fails, the
 * descriptor's requests are finished with no answer, so that their owners retry and see the error.
 */
static void epoller_recheck(struct xtc__epoller *self, struct xtc__list *list) {
    while (!xtc__list_empty(list)) {
        struct xtc__polled_fd *polled =
            XTC_CONTAINER_OF(list->next, struct xtc__polled_fd, recheck);
        const struct xtc__list *requests =
            xtc__list_empty(&polled->requests) ? &polled->exclusive : &polled->requests;

        epoller_cancel_recheck(polled);
        if (!xtc__list_empty(requests) &&
            epoller_register(self, polled,
                             XTC_CONTAINER_OF(requests->prev, struct xtc__io_request, link)) != 0) {
            polled->generation = 0;
            xtc__polled_fd_drop(&self->poller, polled);
        }
    }
}

void xtc__epoller_recheck_contended(struct xtc__epoller *self) {
    epoller_recheck(self, &self->contended);
}

/* Audits the descriptors that are due. Returns whether any descriptor still awaits an audit. */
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
    struct xtc__polled_fd *polled = xtc__polled_fd_find(&self->poller, fd);

    if (polled->index != event->data.u64 >> 32) {
        return;
    }
    polled->never_drained |= (event->events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR | EPOLLPRI)) != 0;
    /*
     * If a peer is taking this event, the loop's running task may just have found the socket not
     * ready, and be about to submit a request. That request must register again, or miss the event.
     */
    polled->missed_event |= self->poller.is_visited;
    if (!xtc__polled_fd_answer(&self->poller, polled, xtc__poll_readiness(event->events)) &&
        xtc__polled_fd_interest(polled) == 0 && ++polled->n_unclaimed == EPOLLER_UNCLAIMED_MAX) {
        (void)epoller_control(self, EPOLL_CTL_DEL, fd, NULL);
        polled->generation = 0;
        polled->interest = 0;
    }
    if (!xtc__list_empty(&polled->exclusive)) {
        epoller_cancel_recheck(polled);
        xtc__list_append(&self->contended, &polled->recheck);
    } else if (xtc__polled_fd_interest(polled) == 0) {
        epoller_cancel_recheck(polled);
    }
}

/*
 * Waits for events, and returns how many there are, or -1. epoll_wait() takes whole milliseconds,
 * so the timeout is rounded down. A timeout of less than one is waited out by polling the epoll
 * descriptor itself.
 */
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
        /* EINVAL means that the program has closed the epoll descriptor and reused its number. */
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
        if (self->events[i].data.u64 != EPOLLER_WAKE_ONLY) {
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
