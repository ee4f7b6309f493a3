/*
 * The poll() backend, for any Unix. Each wait costs as much as there are descriptors being watched.
 *
 * `fds` has the doorbell first, then one element for each such descriptor, at its `index`.
 */
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>

#include "platforms/poller/poller.h"

enum { POLLSET_FIRST_CAP = 64, POLLSET_NAP_NS = 5000000 };

struct pollset {
    struct xtc__poller poller;
    struct pollfd *fds;
    uint32_t n_fds, cap;
};

static struct pollset *pollset_of(struct xtc__poller *poller) {
    return XTC_CONTAINER_OF(poller, struct pollset, poller);
}

static void pollset_close(struct xtc__poller *poller) {
    free(pollset_of(poller)->fds);
    xtc__poller_free(poller);
}

static bool pollset_add(struct pollset *set, int fd, short events) {
#ifdef __APPLE__
    if (set->n_fds == OPEN_MAX) {
        return false; /* its poll() takes no more, whatever the limit on descriptors */
    }
#endif
    if (set->n_fds == set->cap) {
        uint32_t cap = set->cap != 0 ? 2 * set->cap : POLLSET_FIRST_CAP;
        struct pollfd *fds = realloc(set->fds, cap * sizeof *fds);

        if (fds == NULL) {
            return false;
        }
        set->fds = fds;
        set->cap = cap;
    }
    set->fds[set->n_fds++] = (struct pollfd){.fd = fd, .events = events};
    set->poller.n_scanned = set->n_fds;
    return true;
}

static int pollset_open(enum xtc__poller_use use, struct xtc__poller **out, const char **what) {
    int errnum = xtc__poller_make(&xtc__poll_ops, sizeof(struct pollset), out, what);

    (void)use;
    if (errnum == 0 && !pollset_add(pollset_of(*out), (*out)->doorbell.in, POLLIN)) {
        pollset_close(*out);
        *what = "realloc";
        return ENOMEM;
    }
    return errnum;
}

/* After a watch has left. The last element takes the place of one that nobody wants. */
static void pollset_narrow(struct pollset *set, struct xtc__polled_fd *watched) {
    struct pollfd *own = &set->fds[watched->index];

    if (xtc__polled_fd_interest(watched) == 0) {
        *own = set->fds[--set->n_fds];
        set->poller.n_scanned = set->n_fds;
        xtc__polled_fd_find(&set->poller, own->fd)->index = watched->index;
    } else {
        own->events = xtc__poll_events(xtc__polled_fd_interest(watched));
    }
}

static int pollset_submit(struct xtc__poller *poller, struct xtc__io_request *request) {
    struct pollset *set = pollset_of(poller);
    struct xtc__polled_fd *watched = xtc__polled_fd_make(poller, request->fd);
    struct pollfd *own;

    if (watched == NULL) {
        return ENOMEM;
    }
    if (xtc__polled_fd_interest(watched) == 0) {
        watched->index = set->n_fds;
        if (!pollset_add(set, request->fd, 0)) {
            return ENOMEM;
        }
    }
    own = &set->fds[watched->index];
    own->events = (short)(own->events | xtc__poll_events(request->interest));
    xtc__polled_fd_add(poller, watched, request);
    return 0;
}

static bool pollset_cancel(struct xtc__poller *poller, struct xtc__io_request *request) {
    struct xtc__polled_fd *watched = xtc__polled_fd_find(poller, request->fd);

    xtc__polled_fd_remove(poller, watched, request);
    pollset_narrow(pollset_of(poller), watched);
    return true;
}

static void pollset_wait(struct xtc__poller *poller, int64_t timeout_ns) {
    struct pollset *set = pollset_of(poller);
    int count = xtc__os_poll(set->fds, set->n_fds, timeout_ns);

    /* Short of memory, or past a limit on descriptors that was lowered. Its waiters try again. */
    if (count < 0 && count != -EINTR) {
        poller->failure = -count;
        poller->failed_call = "poll";
        (void)xtc__os_poll(NULL, 0, POLLSET_NAP_NS);
    }
    if (count <= 0) {
        return;
    }
    if (set->fds[0].revents != 0) {
        xtc__doorbell_clear(&poller->doorbell);
    }
    /* Backwards, so that an element which moves has been looked at. */
    for (uint32_t i = set->n_fds - 1; i > 0; i--) {
        if (set->fds[i].revents != 0) {
            struct xtc__polled_fd *watched = xtc__polled_fd_find(poller, set->fds[i].fd);

            (void)xtc__polled_fd_answer(poller, watched,
                                        xtc__poll_readiness((uint16_t)set->fds[i].revents));
            pollset_narrow(set, watched);
        }
    }
}

const struct xtc__poller_ops xtc__poll_ops = {
    .name = "poll",
    .open = pollset_open,
    .submit = pollset_submit,
    .cancel = pollset_cancel,
    .wait = pollset_wait,
    .wake = xtc__poller_wake,
    .give_back = xtc__polled_fd_give_back,
    .close = pollset_close,
};
