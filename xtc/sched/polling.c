#include "xtc/sched/polling.h"

#include <errno.h>
#include <string.h>

#include "xtc/base/error.h"
#include "xtc/base/setting.h"

static const struct xtc__poller_ops *const polling_backends[] = {&xtc__uring_ops, &xtc__epoll_ops,
                                                                 &xtc__poll_ops, NULL};

/* Out of descriptors is how the program is for now, and no reason to give a backend up. */
static bool polling_failure_is_passing(int errnum) {
    return errnum == EMFILE || errnum == ENFILE;
}

static int polling_open_best(const char *call, struct xtc_loop *loop, bool one_thread,
                             struct xtc__poller **out) {
    struct xtc__polling *polling = &loop->polling;
    const struct xtc__poller_ops *only = loop->seam->poller ? loop->seam->poller : polling->forced;

    for (int rank = XTC_LOAD(&polling->rank, RELAXED);; rank++) {
        const struct xtc__poller_ops *ops = only != NULL ? only : polling_backends[rank];
        const char *what = "";
        int errnum = ops->open(one_thread, out, &what);

        if (errnum == 0) {
            XTC_STORE(&polling->rank, rank, RELAXED);
            XTC_STORE(&polling->chosen, ops, RELEASE);
            return XTC_OK;
        }
        if (polling_failure_is_passing(errnum) || only != NULL ||
            polling_backends[rank + 1] == NULL) {
            bool is_short = polling_failure_is_passing(errnum) || errnum == ENOMEM;

            return xtc__fail_now(is_short ? XTC_E_RESOURCE : XTC_E_NOSYS, errnum, call, "%s%s: %s",
                                 polling->forced != NULL ? "XTC_IO_BACKEND=" : "the I/O backend ",
                                 ops->name, what);
        }
        if (rank == 0) {
            XTC_STORE(&polling->refused_errno, errnum, RELAXED);
            XTC_STORE(&polling->refused_what, what, RELEASE);
        }
    }
}

int xtc__polling_open_slowly(const char *call, struct xtc_loop *loop) {
    struct xtc__poller *poller = NULL;
    int rc = polling_open_best(call, loop, loop->polling.has_one_thread, &poller);

    loop->polling.poller = rc == XTC_OK ? poller : NULL;
    return rc;
}

int xtc__polling_choose(const char *call, struct xtc_loop *loop) {
    struct xtc__poller *trial = NULL;
    int rc;

    if (XTC_LOAD(&loop->polling.chosen, ACQUIRE) != NULL) {
        return XTC_OK;
    }
    rc = polling_open_best(call, loop, true, &trial);
    if (rc == XTC_OK) {
        trial->ops->close(trial);
    }
    return rc;
}

int xtc__polling_reset(const char *call, struct xtc_exec *exec) {
    struct xtc__setting name = xtc__setting_read("XTC_IO_BACKEND");
    bool is_forced = !exec->loops->is_simulated && !xtc__setting_is_off(name) &&
                     !xtc__setting_is(name, "auto|default");
    const struct xtc__poller_ops *const *forced = polling_backends;

    if (xtc__setting_is(name, "io_uring|io-uring|iouring")) {
        name = (struct xtc__setting){sizeof "uring" - 1, "uring"};
    }
    while (*forced != NULL && !(is_forced && xtc__setting_is(name, (*forced)->name))) {
        forced++;
    }
    if (is_forced && *forced == NULL) {
        return xtc__fail_now(XTC_E_INVAL, 0, call,
                             "XTC_IO_BACKEND is \"%.*s\"; use uring, epoll or poll", name.length,
                             name.text);
    }
    for (int i = 0; i < exec->n_loops; i++) {
        exec->loops[i].polling = (struct xtc__polling){.forced = *forced};
    }
    return is_forced ? xtc__polling_choose(call, exec->loops) : XTC_OK;
}

int xtc__polling_wait(struct xtc_loop *loop, int64_t timeout_ns) {
    struct xtc__poller *poller = loop->polling.poller;
    int count = 0;

    poller->ops->wait(poller, timeout_ns);
    XTC_LIST_EACH(node, &poller->done) {
        count++;
    }
    return count;
}

void xtc__polling_deliver(struct xtc_loop *loop, int64_t now_ns) {
    struct xtc__list *done = &loop->polling.poller->done;

    loop->polling.next_look_ns = now_ns + XTC__POLL_INTERVAL_NS;
    while (!xtc__list_empty(done)) {
        struct xtc__io_request *request =
            XTC_CONTAINER_OF(done->next, struct xtc__io_request, link);

        xtc__list_remove(&request->link);
        request->complete(request);
    }
}

void xtc__polling_look(struct xtc_loop *loop, int64_t now_ns) {
    loop->polling.poller->ops->wait(loop->polling.poller, 0);
    xtc__polling_deliver(loop, now_ns);
}

void xtc__polling_ring(struct xtc_loop *loop) {
    loop->polling.poller->ops->ring(loop->polling.poller);
    (void)XTC_FETCH_ADD(&loop->polling.n_rings_made, 1, RELEASE); /* pairs with the close */
}

void xtc__polling_close(struct xtc_loop *loop) {
    struct xtc__polling *polling = &loop->polling;

    if (polling->poller == NULL) {
        return;
    }
    polling->poller->ops->give_back(polling->poller);
    xtc__polling_deliver(loop, 0);
    /* A ring that came late would write to whatever has the doorbell's number next. */
    for (unsigned turn = 0; XTC_LOAD(&polling->n_rings_made, ACQUIRE) != polling->n_rings_owed;) {
        loop->seam->relax(turn++);
    }
    polling->poller->ops->close(polling->poller);
    polling->poller = NULL;
}
