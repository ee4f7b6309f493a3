#include "xtc/sched/polling.h"

#include <errno.h>
#include <string.h>

#include "platforms/os/cancel.h"
#include "xtc/base/error.h"
#include "xtc/base/report.h"
#include "xtc/base/setting.h"
#include "xtc/sched/peers.h"

/*
 * Some backends scan every descriptor at each check. Each descriptor takes about half of this time,
 * and lengthens the interval between a busy loop's checks by this much.
 */
enum { POLLING_INTERVAL_PER_SCANNED_NS = 100 };

static const struct xtc__poller_ops *const polling_backends[] = {&xtc__uring_ops, &xtc__epoll_ops,
                                                                 &xtc__poll_ops, NULL};

/* A lack of descriptors is temporary, so it is no reason to fall back to another backend. */
static bool polling_failure_is_temporary(int errnum) {
    return errnum == EMFILE || errnum == ENFILE;
}

static int polling_open_best(const char *call, struct xtc_loop *loop, enum xtc__poller_use use,
                             struct xtc__poller **out) {
    struct xtc__polling *polling = &loop->polling;
    const struct xtc__poller_ops *only = loop->seam->poller ? loop->seam->poller : polling->forced;

    for (int rank = XTC_LOAD(&polling->rank, RELAXED);; rank++) {
        const struct xtc__poller_ops *ops = only != NULL ? only : polling_backends[rank];
        const char *what = "";
        int errnum = ops->open(use, out, &what);

        if (errnum == 0) {
            XTC_STORE(&polling->rank, rank, RELAXED);
            XTC_STORE(&polling->chosen, ops, RELEASE);
            return XTC_OK;
        }
        if (polling_failure_is_temporary(errnum) || only != NULL ||
            polling_backends[rank + 1] == NULL) {
            bool is_short = polling_failure_is_temporary(errnum) || errnum == ENOMEM;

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
    struct xtc__polling *polling = &loop->polling;
    struct xtc__poller *poller = NULL;
    int rc;

    if (xtc__current()->migratable && !polling->is_shared) {
        if (polling->poller != NULL && polling->poller->needs_its_thread) {
            xtc__polling_close(loop);
        }
        XTC_STORE(&polling->is_shared, true, RELEASE); /* pairs with xtc__polling_visit() */
    }
    if (polling->poller != NULL) {
        return XTC_OK;
    }
    rc = polling_open_best(call, loop,
                           !polling->has_one_thread ? XTC__POLLER_GUEST
                           : polling->is_shared     ? XTC__POLLER_SHARED
                                                    : XTC__POLLER_PRIVATE,
                           &poller);
    xtc__polling_lock(loop);
    polling->poller = rc == XTC_OK ? poller : NULL;
    xtc__polling_unlock(loop);
    return rc;
}

int xtc__polling_choose(const char *call, struct xtc_loop *loop) {
    XTC_HOLD_OFF_CANCEL;
    struct xtc__poller *trial = NULL;
    int rc;

    if (XTC_LOAD(&loop->polling.chosen, ACQUIRE) != NULL) {
        return XTC_OK;
    }
    rc = polling_open_best(call, loop, XTC__POLLER_PRIVATE, &trial);
    if (rc == XTC_OK) {
        trial->ops->close(trial);
    }
    return rc;
}

int xtc__polling_reset(const char *call, struct xtc_exec *exec) {
    struct xtc__setting name = xtc__setting_read("XTC_IO_BACKEND");
    bool is_forced = exec->loops->seam->poller == NULL && !xtc__setting_is_off(name) &&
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
    struct xtc__polling *polling = &loop->polling;
    struct xtc__poller *poller = polling->poller;
    int count = 0;

    for (unsigned turn = 0; XTC_LOAD(&polling->n_visitors, SEQ_CST) != 0; turn++) {
        loop->seam->relax(turn);
    }
    xtc__polling_lock(loop);
    /* Do not block if the loop has been woken already: a visitor may have consumed that event. */
    if (poller->failure != 0 ||
        (polling->is_shared && XTC_LOAD(&loop->sleeping, SEQ_CST) == XTC__AWAKE)) {
        timeout_ns = 0;
    }
    poller->ops->wait(poller, timeout_ns);
    XTC_LIST_EACH(node, &poller->done) {
        count++;
    }
    return count;
}

static void polling_complete_all(struct xtc__poller *poller) {
    while (!xtc__list_empty(&poller->done)) {
        struct xtc__io_request *request =
            XTC_CONTAINER_OF(poller->done.next, struct xtc__io_request, link);

        xtc__list_remove(&request->link);
        request->complete(request);
    }
}

/*
 * Closes a poller that has failed. Its waiters then submit their requests again, which opens the
 * best backend that still works.
 */
XTC_COLD static void polling_replace_failed(struct xtc_loop *loop, const char *failed_call,
                                            int errnum) {
    xtc__report("the I/O backend %s of a loop has failed, and is opened anew: %s: %s",
                loop->polling.poller->ops->name, failed_call, strerror(errnum));
    xtc__polling_close(loop);
}

void xtc__polling_deliver(struct xtc_loop *loop, int64_t now_ns) {
    struct xtc__poller *poller = loop->polling.poller;
    const char *failed_call = poller->failed_call;
    int failure = poller->failure;

    loop->polling.next_check_ns = now_ns + XTC__POLL_INTERVAL_NS +
                                  (int64_t)poller->n_scanned * POLLING_INTERVAL_PER_SCANNED_NS;
    polling_complete_all(poller);
    xtc__polling_unlock(loop);
    if (XTC_UNLIKELY(failure != 0)) {
        polling_replace_failed(loop, failed_call, failure);
    }
}

void xtc__polling_check(struct xtc_loop *loop, int64_t now_ns) {
    xtc__polling_lock(loop);
    loop->polling.poller->ops->wait(loop->polling.poller, 0);
    xtc__polling_deliver(loop, now_ns);
}

void xtc__polling_lock_from_other_thread(struct xtc_loop *loop) {
    (void)XTC_FETCH_ADD(&loop->polling.n_visitors, 1, SEQ_CST);
    if (!xtc__mutex_try_lock(&loop->polling.lock)) {
        (void)xtc__loop_wake(loop);
        xtc__mutex_lock(&loop->polling.lock, loop->seam);
    }
    (void)XTC_FETCH_SUB(&loop->polling.n_visitors, 1, RELAXED);
}

void xtc__polling_visit(struct xtc_loop *loop) {
    struct xtc__poller *poller;

    if (!XTC_LOAD(&loop->polling.is_shared, ACQUIRE) || !xtc__polling_is_pending(loop) ||
        !xtc__mutex_try_lock(&loop->polling.lock)) {
        return;
    }
    if ((poller = loop->polling.poller) != NULL && poller->failure == 0) {
        poller->is_visited = true;
        poller->ops->wait(poller, 0);
        poller->is_visited = false;
        polling_complete_all(poller);
    }
    xtc__polling_unlock(loop);
}

void xtc__polling_wake(struct xtc_loop *loop) {
    loop->polling.poller->ops->wake(loop->polling.poller);
    (void)XTC_FETCH_ADD(&loop->polling.n_wakes_made, 1, RELEASE); /* see xtc__polling_close() */
}

void xtc__polling_close(struct xtc_loop *loop) {
    struct xtc__polling *polling = &loop->polling;
    struct xtc__poller *poller = polling->poller;

    if (poller == NULL) {
        return;
    }
    /*
     * Wait for the threads that are still about to wake this poller. After the close, they would
     * write to whatever file had been given the doorbell's descriptor number.
     */
    for (unsigned turn = 0; XTC_LOAD(&polling->n_wakes_made, ACQUIRE) != polling->n_wakes_owed;) {
        loop->seam->relax(turn++);
    }
    xtc__polling_lock(loop);
    poller->ops->give_back(poller);
    if (poller->n_pending != 0) {
        xtc__panic(__func__, "io_uring_enter is refused while a file operation is under way, so "
                             "the kernel may write to its buffer at any time");
    }
    polling_complete_all(poller);
    polling->poller = NULL;
    xtc__polling_unlock(loop);
    poller->ops->close(poller);
}
