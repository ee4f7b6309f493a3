/* The public calls on a standalone loop. */
#include "platforms/os/cancel.h"
#include "xtc/base/error.h"
#include "xtc/sched/exec/create.h"
#include "xtc/sched/exec/idle.h"
#include "xtc/sched/exec/lifecycle.h"
#include "xtc/sched/exec/worker.h"
#include "xtc/sched/polling.h"

int xtc_loop_init(xtc_loop_t **out) {
    XTC_HOLD_OFF_CANCEL;
    struct xtc_exec *exec = NULL;
    int rc;

    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    rc = xtc__exec_create(__func__, 1, true, &exec);
    *out = rc == XTC_OK ? exec->loops : NULL;
    return rc;
}

static int loop_check_standalone(const char *call, const struct xtc_loop *loop) {
    if (loop == NULL) {
        return xtc__fail(XTC_E_INVAL, call, "the loop is NULL");
    }
    if (loop->index >= 0) {
        return xtc__fail(XTC_E_INVAL, call, "the loop belongs to an executor");
    }
    return XTC_OK;
}

int xtc_loop_run(xtc_loop_t *loop) {
    XTC_HOLD_OFF_CANCEL;
    int rc = loop_check_standalone(__func__, loop);

    return rc != XTC_OK ? rc : xtc__exec_run(__func__, loop->exec);
}

static int loop_step(struct xtc_loop *loop, int64_t timeout_ns) {
    int64_t limit_ns = xtc__deadline(loop->seam->clock_mono(), timeout_ns);

    for (bool time_is_up = xtc__has_expired(timeout_ns);;
         time_is_up = loop->seam->clock_mono() >= limit_ns) {
        bool had_work = XTC_LOAD(&loop->exec->n_keep_alives, ACQUIRE) != 0;

        if (XTC_LOAD(&loop->exec->ending, ACQUIRE) != 0) {
            return XTC_E_ABORTED;
        }
        if (xtc__worker_batch(loop) && had_work) {
            return XTC_OK;
        }
        if (XTC_LOAD(&loop->exec->n_keep_alives, ACQUIRE) == 0) {
            return XTC_E_NOTFOUND;
        }
        if (time_is_up) {
            return XTC_E_AGAIN;
        }
        xtc__loop_idle(loop, limit_ns);
    }
}

int xtc_loop_run_once(xtc_loop_t *loop, int64_t timeout_ns) {
    XTC_HOLD_OFF_CANCEL;
    int rc = loop_check_standalone(__func__, loop);

    rc = rc != XTC_OK ? rc : xtc__exec_claim(__func__, loop->exec, XTC__EXEC_RUNNING);
    if (rc != XTC_OK) {
        return rc;
    }
    xtc__worker_enter(loop);
    rc = loop_step(loop, timeout_ns);
    /* This check only starts the file operations that the batch has queued. */
    xtc__polling_check_if_due(loop, 0);
    xtc__worker_leave(loop);
    (void)xtc__exec_unclaim(NULL, loop->exec, rc == XTC_E_ABORTED ? XTC__END_STOPPED : 0);
    switch (rc) {
    case XTC_E_ABORTED:
        return xtc__fail(rc, __func__, "the loop was stopped");
    case XTC_E_NOTFOUND:
        return xtc__fail(rc, __func__, "no task or timer is left");
    case XTC_E_AGAIN:
        return xtc__fail(rc, __func__, "nothing was ready in time");
    default:
        return rc;
    }
}

int xtc_loop_stop(xtc_loop_t *loop) {
    if (loop == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the loop is NULL");
    }
    return xtc__exec_stop(__func__, loop->exec);
}

int xtc_loop_fini(xtc_loop_t *loop) {
    XTC_HOLD_OFF_CANCEL;
    int rc = loop_check_standalone(__func__, loop);

    return rc != XTC_OK ? rc : xtc__exec_finish(__func__, loop->exec);
}

xtc_loop_t *xtc_loop_current(void) {
    return XTC_THREAD(loop);
}
