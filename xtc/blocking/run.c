/* Work that a public call waits for. */
#include "xtc/blocking/pool.h"

int xtc__work_call(const char *call, struct xtc__work *work) {
    int rc = XTC_OK;

    if (!xtc__waiter_init(&work->waiter)) {
        return xtc__fail_cannot_wait(call);
    }
    if (work->waiter.task == NULL) {
        work->result = work->fn(work->arg);
        return XTC_OK;
    }
    if (!work->must_run && (rc = xtc__checkpoint(call, work->waiter.task)) != XTC_OK) {
        return rc;
    }
    rc = xtc__work_run(call, work, XTC_NEVER);
    if (rc == XTC_E_AGAIN) {
        return xtc__fail_with(rc, call, "the pool's queue is full, at %" PRIu64 " calls",
                              XTC_BLOCKING_QUEUE_CAP, 0);
    }
    return rc == XTC_E_ABORTED ? xtc__kill_land(call, work->waiter.task) : rc;
}

static int blocking_run(const char *call, struct xtc__work *work, int *result) {
    int rc = work->fn != NULL ? xtc__work_call(call, work)
                              : xtc__fail(XTC_E_INVAL, call, "the function is NULL");

    if (rc != XTC_OK) {
        return rc;
    }
    if (result != NULL) {
        *result = work->result;
    }
    if (work->waiter.task != NULL && xtc__kill_is_fatal(work->waiter.task)) {
        return xtc__kill_land(call, work->waiter.task);
    }
    return XTC_OK;
}

int xtc_blocking_run(xtc_blocking_fn fn, void *arg, int *result) {
    return blocking_run(__func__, &(struct xtc__work){.fn = fn, .arg = arg}, result);
}

int xtc_blocking_try_run(xtc_blocking_fn fn, void *arg, int *result) {
    return blocking_run(__func__, &(struct xtc__work){.fn = fn, .arg = arg, .needs_room = true},
                        result);
}
