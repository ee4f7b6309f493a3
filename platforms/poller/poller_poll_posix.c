/*
 * The poll() backend, which works on any Unix. The cost of each wait is proportional to the number
 * of descriptors that have requests.
 *
 * The array `fds` has the doorbell first, and then one element for each of those descriptors. A
 * descriptor's position is the `index` in its struct xtc__polled_fd.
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
        return false; /* macOS's poll() takes no more, whatever the limit on descriptors */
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

/*
 * Updates a descriptor's element after requests have been removed. If none is left, the element is
 * removed, and the array's last element takes its place.
 */
static void pollset_narrow(struct pollset *set, struct xtc__polled_fd *polled) {
    struct pollfd *own = &set->fds[polled->index];

    if (xtc__polled_fd_interest(polled) == 0) {
        *own = set->fds[--set->n_fds];
        set->poller.n_scanned = set->n_fds;
        xtc__polled_fd_find(&set->poller, own->fd)->index = polled->index;
    } else {
        own->events = xtc__poll_events(xtc__polled_fd_interest(polled));
    }
}

static int pollset_submit(struct xtc__poller *poller, struct xtc__io_request *request) {
    struct pollset *set = pollset_of(poller);
    struct xtc__polled_fd *polled = xtc__polled_fd_make(poller, request->fd);
    struct pollfd *own;

    if (polled == NULL) {
        return ENOMEM;
    }
    if (xtc__polled_fd_interest(polled) == 0) {
        polled->index = set->n_fds;
        if (!pollset_add(set, request->fd, 0)) {
            return ENOMEM;
        }
    }
    own = &set->fds[polled->index];
    own->events = (short)(own->events | xtc__poll_events(request->interest));
    xtc__polled_fd_add(poller, polled, request);
    return 0;
}

static bool pollset_cancel(struct xtc__poller *poller, struct xtc__io_request *request) {
    struct xtc__polled_fd *polled = xtc__polled_fd_find(poller, request->fd);

    xtc__polled_fd_remove(poller, polled, request);
    pollset_narrow(pollset_of(poller), polled);
    return true;
}

static void pollset_wait(struct xtc__poller *poller, int64_t timeout_ns) {
    struct pollset *set = pollset_of(poller);
    int count = xtc__os_poll(set->fds, set->n_fds, timeout_ns);

    /*
     * poll() fails if memory is short, or if the limit on descriptors has been lowered below the
     * array's size. The poller is marked as failed, and its waiters submit their requests again.
     */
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
    /* Go backwards, so that any element which pollset_narrow() moves has already been handled. */
    for (uint32_t i = set->n_fds - 1; i > 0; i--) {
        if (set->fds[i].revents != 0) {
            struct xtc__polled_fd *polled = xtc__polled_fd_find(poller, set->fds[i].fd);

            (void)xtc__polled_fd_answer(poller, polled,
                                        xtc__poll_readiness((uint16_t)set->fds[i].revents));
            pollset_narrow(set, polled);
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
