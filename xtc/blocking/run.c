/* Running one piece of work and waiting for it: xtc_blocking_run() and xtc__work_call(). */
#include "platforms/os/cancel.h"
#include "xtc/blocking/job.h"
#include "xtc/blocking/pool.h"

int xtc__work_call(const char *call, struct xtc__work *work) {
    int rc;

    if (!xtc__waiter_init(&work->waiter)) {
        return xtc__fail_cannot_wait(call);
    }
    if (work->waiter.task == NULL) {
        XTC_HOLD_OFF_CANCEL;

        work->result = work->fn(work->arg);
        return XTC_OK;
    }
    rc = xtc__work_run(call, work, XTC_NEVER);
    if (rc == XTC_E_AGAIN) {
        return xtc__fail_with(rc, call, "the pool's queue is full, at %" PRIu64 " calls",
                              XTC_BLOCKING_QUEUE_CAP, 0);
    }
    return rc;
}

static int blocking_run(const char *call, xtc_blocking_fn fn, void *arg, bool needs_room,
                        int *result) {
    struct xtc__task *task = xtc__current_fiber();
    struct xtc__work work = {.fn = fn, .arg = arg, .needs_room = needs_room};
    struct xtc__job job;
    int rc;

    if (fn == NULL) {
        return xtc__fail(XTC_E_INVAL, call, "the function is NULL");
    }
    if (task != NULL) {
        if ((rc = xtc__checkpoint(call, task)) != XTC_OK) {
            return rc;
        }
        xtc__job_init(&job, fn, arg);
        work.fn = xtc__job_run;
        work.arg = &job;
    }
    rc = xtc__work_call(call, &work);
    if (rc == XTC_OK && result != NULL) {
        *result = work.result;
    }
    if (task != NULL && (rc == XTC_E_ABORTED || xtc__kill_is_fatal(task))) {
        return xtc__abort_deliver(call, task);
    }
    return rc;
}

int xtc_blocking_run(xtc_blocking_fn fn, void *arg, int *result) {
    return blocking_run(__func__, fn, arg, false, result);
}

int xtc_blocking_try_run(xtc_blocking_fn fn, void *arg, int *result) {
    return blocking_run(__func__, fn, arg, true, result);
}
