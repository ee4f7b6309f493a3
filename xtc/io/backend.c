/* The public calls that say which I/O backend a loop uses, and why. */
#include <stdio.h>
#include <string.h>
#include <xtc_io.h>

#include "xtc/base/error.h"
#include "xtc/sched/peers.h"
#include "xtc/sched/polling.h"

static int backend_choose(const char *call, struct xtc_loop *loop) {
    int status;

    xtc__runtime_enter();
    if (loop == NULL) {
        return xtc__fail(XTC_E_INVAL, call, "the loop is NULL");
    }
    status = XTC_LOAD(&loop->exec->status, ACQUIRE);
    if (status == XTC__EXEC_FINISHED || status == XTC__EXEC_INHERITED) {
        return xtc__exec_fail_closed(call, loop->exec);
    }
    return xtc__polling_choose(call, loop);
}

const char *xtc_io_backend_name(xtc_loop_t *loop) {
    return backend_choose(__func__, loop) == XTC_OK ? XTC_LOAD(&loop->polling.chosen, ACQUIRE)->name
                                                    : NULL;
}

int xtc_io_backend_reason(xtc_loop_t *loop, char *buf, size_t cap) {
    const struct xtc__poller_ops *forced;
    const char *what;
    int length = 0;
    int rc;

    if (buf == NULL || cap == 0) {
        return xtc__fail(XTC_E_INVAL, __func__, "the buffer is NULL or empty");
    }
    buf[0] = '\0';
    if ((rc = backend_choose(__func__, loop)) != XTC_OK) {
        return rc;
    }
    forced = loop->polling.forced;
    what = XTC_LOAD(&loop->polling.refused_what, ACQUIRE);
    if (forced != NULL && forced != &xtc__uring_ops) {
        length = snprintf(buf, cap, "XTC_IO_BACKEND=%s", forced->name);
    } else if (what != NULL && XTC_LOAD(&loop->polling.chosen, ACQUIRE) != &xtc__uring_ops) {
        length = snprintf(buf, cap, "%s: %s", what,
                          strerror(XTC_LOAD(&loop->polling.refused_errno, RELAXED)));
    }
    if ((size_t)length >= cap) {
        return xtc__fail_with(XTC_E_RANGE, __func__,
                              "a text of %" PRIu64 " bytes does not fit a buffer of %" PRIu64,
                              (uint64_t)length, cap);
    }
    return XTC_OK;
}
