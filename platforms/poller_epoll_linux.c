/*
 * The epoll backend. Every registration is edge-triggered and outlasts its watch, so a socket whose
 * generation is known is registered once. For any other descriptor each watch registers again,
 * which also makes the kernel report what is ready already.
 *
 * An event carries the `index` of its registration, so one from before the number was reused, or
 * from a file that lives on under another number, is told apart and dropped.
 */
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platforms/poller.h"
#include "platforms/sanitizer.h"

enum {
    EPOLLER_BATCH = 256,
    /* After so many events in a row that nobody waited for, the descriptor's user has left. */
    EPOLLER_UNCLAIMED_MAX = 8,
    EPOLLER_NS_PER_MS = 1000000,
};

#define EPOLLER_DOORBELL UINT64_MAX

struct epoller {
    struct xtc__poller poller;
    int fd;
    struct epoll_event events[EPOLLER_BATCH];
};

static struct epoller *epoller_of(struct xtc__poller *poller) {
    return XTC_CONTAINER_OF(poller, struct epoller, poller);
}

static void epoller_close(struct xtc__poller *poller) {
    if (epoller_of(poller)->fd >= 0) {
        (void)close(epoller_of(poller)->fd);
    }
    xtc__poller_free(poller);
}

/* Each write to an eventfd is an edge, so the doorbell is never read. */
static int epoller_open(bool one_thread, struct xtc__poller **out, const char **what) {
    struct epoll_event ring = {.events = EPOLLIN | EPOLLET, .data.u64 = EPOLLER_DOORBELL};
    int errnum = xtc__poller_make(&xtc__epoll_ops, sizeof(struct epoller), out, what);
    int fd;

    (void)one_thread;
    if (errnum != 0) {
        return errnum;
    }
    fd = epoller_of(*out)->fd = epoll_create1(EPOLL_CLOEXEC);
    if (fd < 0 || epoll_ctl(fd, EPOLL_CTL_ADD, (*out)->doorbell.in, &ring) != 0) {
        errnum = errno;
        *what = fd < 0 ? "epoll_create1" : "epoll_ctl";
        epoller_close(*out);
    }
    return errnum;
}

/*
 * Another thread may be closing `fd`. That does no harm, since only this one changes the set and a
 * new owner of the number registers anew. TSan would report it, so there the call goes round libc.
 */
static int epoller_control(const struct epoller *self, int op, int fd, struct epoll_event *event) {
    return XTC_TSAN ? (int)syscall(SYS_epoll_ctl, self->fd, op, fd, event)
                    : epoll_ctl(self->fd, op, fd, event);
}

static int epoller_register(struct epoller *self, struct xtc__watched *watched,
                            const struct xtc__io_request *request) {
    bool is_same = request->generation != 0 && request->generation == watched->generation;
    uint32_t interest =
        request->interest | xtc__watched_interest(watched) | (is_same ? watched->interest : 0);
    struct epoll_event event = {
        .events = EPOLLET | (uint32_t)xtc__poll_events(interest) |
                  ((interest & XTC__READY_READ) != 0 ? EPOLLRDHUP | EPOLLPRI : 0),
        .data.u64 = (uint64_t)(watched->index + 1) << 32 | (uint32_t)request->fd,
    };
    bool seems_known = watched->interest != 0 && (is_same || request->generation == 0);

    if (epoller_control(self, seems_known ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, request->fd, &event) !=
            0 &&
        ((errno != ENOENT && errno != EEXIST) ||
         epoller_control(self, seems_known ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, request->fd, &event) !=
             0)) {
        return errno;
    }
    watched->index++;
    watched->generation = request->generation;
    watched->interest = (uint16_t)interest;
    watched->never_drained = false;
    return 0;
}

static int epoller_submit(struct xtc__poller *poller, struct xtc__io_request *request) {
    struct xtc__watched *watched = xtc__watched_make(poller, request->fd);

    if (watched == NULL) {
        return ENOMEM;
    }
    if (request->generation == 0 || request->generation != watched->generation ||
        (request->interest & ~(uint32_t)watched->interest) != 0) {
        int errnum = epoller_register(epoller_of(poller), watched, request);

        if (errnum != 0) {
            return errnum;
        }
    }
    watched->n_unclaimed = 0;
    xtc__list_append(&watched->requests, &request->link);
    poller->n_pending++;
    return 0;
}

static bool epoller_cancel(struct xtc__poller *poller, struct xtc__io_request *request) {
    xtc__list_remove(&request->link);
    poller->n_pending--;
    return true;
}

static void epoller_take(struct epoller *self, const struct epoll_event *event) {
    int fd = (int)(uint32_t)event->data.u64;
    struct xtc__watched *watched = xtc__watched_find(&self->poller, fd);

    if (watched->index != event->data.u64 >> 32) {
        return;
    }
    watched->never_drained |= (event->events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR | EPOLLPRI)) != 0;
    if (!xtc__watched_answer(&self->poller, watched, xtc__poll_readiness(event->events)) &&
        xtc__list_empty(&watched->requests) && ++watched->n_unclaimed == EPOLLER_UNCLAIMED_MAX) {
        (void)epoller_control(self, EPOLL_CTL_DEL, fd, NULL);
        watched->generation = 0;
        watched->interest = 0;
    }
}

/* epoll_wait() counts milliseconds. It gets the whole ones, and a rest is waited out on its fd. */
static void epoller_wait(struct xtc__poller *poller, int64_t timeout_ns) {
    struct epoller *self = epoller_of(poller);
    int64_t timeout_ms = timeout_ns < 0 ? -1 : timeout_ns / EPOLLER_NS_PER_MS;
    struct pollfd own = {.fd = self->fd, .events = POLLIN};
    int count;

    if (timeout_ms == 0 && timeout_ns != 0 && xtc__os_poll(&own, 1, timeout_ns) <= 0) {
        return;
    }
    count = epoll_wait(self->fd, self->events, EPOLLER_BATCH,
                       timeout_ms < INT_MAX ? (int)timeout_ms : INT_MAX);
    for (int i = 0; i < count; i++) {
        if (self->events[i].data.u64 != EPOLLER_DOORBELL) {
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
    .ring = xtc__poller_ring,
    .give_back = xtc__watched_give_back,
    .close = epoller_close,
};
