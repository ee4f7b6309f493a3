/* Taking connections from a listener. */
#include <xtc_net.h>

#include "xtc/base/report.h"
#include "xtc/io/fd_wait.h"

/*
 * The longest pause after accept() has failed for lack of descriptors or memory. The listener stays
 * readable meanwhile, so waiting for it would return at once.
 */
enum { ACCEPT_PAUSE_MAX_NS = 100000000 };

/*
 * The shortest time between two reports of a shortage. A server at its limit runs into the limit
 * again after each connection that it closes.
 */
#define ACCEPT_REPORT_INTERVAL_NS (10 * XTC_SEC)

static int64_t accept_next_report_ns; /* atomic */

/*
 * Linux's accept() returns the error of a connection that failed while it was in the backlog. Such
 * an error says nothing about the listener, so the call is simply retried.
 */
static bool accept_error_is_the_peers(int errnum) {
#ifdef ENONET
    if (errnum == ENONET) {
        return true;
    }
#endif
    return errnum == ECONNABORTED || errnum == EPROTO || errnum == ENETDOWN ||
           errnum == ENETUNREACH || errnum == EHOSTDOWN || errnum == EHOSTUNREACH ||
           errnum == ENOPROTOOPT;
}

static bool accept_error_is_a_shortage(int errnum) {
    return errnum == EMFILE || errnum == ENFILE || errnum == ENOBUFS || errnum == ENOMEM;
}

/*
 * This makes the listener non-blocking every time. Even if the library made it, the program may
 * since have put a blocking socket at the same number.
 */
static ssize_t accept_attempt(const struct xtc__fd_use *use, void *unused) {
    int result = use->sys->set_nonblocking(use->fd);

    (void)unused;
    result = result < 0 ? result : use->sys->accept(use->fd);
    return accept_error_is_the_peers(-result) ? -EINTR : result;
}

static int accept_finish(const struct xtc__fd_use *use, int result, int *fd) {
    int rc = result < 0 ? xtc__fd_fail(use, "accept", -result)
                        : xtc__fd_adopt(use->call, result, use->word & XTC__FD_TCP);

    *fd = rc == XTC_OK ? result : -1;
    return rc;
}

int xtc_net_accept(int listener, int *fd) {
    struct xtc__fd_call call = {.timeout_ns = 0};
    ssize_t result = 0;
    int rc;

    if (fd == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    *fd = -1;
    if ((rc = xtc__fd_use_begin(&call.use, __func__, listener)) == XTC_OK) {
        rc = xtc__fd_retry(&call, XTC_IO_READABLE, false, accept_attempt, NULL, &result);
    }
    if (rc == XTC_E_AGAIN) {
        return xtc__fail(rc, __func__, "no connection is waiting");
    }
    return rc != XTC_OK ? rc : accept_finish(&call.use, (int)result, fd);
}

static void accept_report_shortage(const struct xtc__fd_use *use, int errnum) {
    int64_t now_ns = xtc_clock_mono();
    int64_t due_ns = XTC_LOAD(&accept_next_report_ns, RELAXED);

    if (now_ns >= due_ns &&
        XTC_CAS(&accept_next_report_ns, &due_ns, now_ns + ACCEPT_REPORT_INTERVAL_NS, RELAXED)) {
        (void)xtc__fd_fail(use, "accept", errnum);
        xtc__report("%s; connections wait until that passes (see ulimit -n)", xtc_last_error());
    }
}

/*
 * Pauses after a shortage. Returns XTC_OK to try again, XTC_E_AGAIN if the time is up or the caller
 * cannot wait, or XTC_E_ABORTED after a kill.
 */
static int accept_pause(struct xtc__fd_call *call, int errnum) {
    bool can_wait = xtc__current_fiber() != NULL || XTC_THREAD(loop) == NULL;

    if (!can_wait || xtc_clock_mono() >= xtc__fd_call_deadline(call)) {
        return XTC_E_AGAIN;
    }
    accept_report_shortage(&call->use, errnum);
    return xtc__fd_pause(call, ACCEPT_PAUSE_MAX_NS);
}

int xtc_net_accept_wait(int listener, int *fd, int64_t timeout_ns) {
    struct xtc__fd_call call;
    ssize_t result = 0;
    int rc;

    if (fd == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    *fd = -1;
    if ((rc = xtc__fd_call_begin(&call, __func__, listener, timeout_ns)) != XTC_OK) {
        return rc;
    }
    call.is_accepting = call.competes = true;
    for (;;) {
        rc = xtc__fd_retry(&call, XTC_IO_READABLE, false, accept_attempt, NULL, &result);
        if (rc == XTC_E_RESOURCE) { /* opening the loop's poller needs descriptors too */
            result = -xtc_last_errno();
        } else if (rc != XTC_OK) {
            return xtc__fd_call_end(&call, rc);
        }
        rc = accept_error_is_a_shortage((int)-result) ? accept_pause(&call, (int)-result)
                                                      : XTC_E_AGAIN;
        if (rc != XTC_OK) {
            return rc == XTC_E_ABORTED ? xtc__fd_call_end(&call, rc)
                                       : accept_finish(&call.use, (int)result, fd);
        }
    }
}
