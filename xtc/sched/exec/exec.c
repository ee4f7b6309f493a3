/* The public calls on an executor. */
#include "platforms/os/cancel.h"
#include "platforms/topology/topology.h"
#include "xtc/base/error.h"
#include "xtc/sched/exec/create.h"
#include "xtc/sched/exec/lifecycle.h"
#include "xtc/sched/stackless.h"

int xtc_exec_init(xtc_exec_t **out, int n_loops) {
    XTC_HOLD_OFF_CANCEL;
    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    *out = NULL;
    if (n_loops < 0) {
        return xtc__fail(XTC_E_INVAL, __func__, "the number of loops is negative");
    }
    if (n_loops > XTC_EXEC_LOOPS_MAX) {
        return xtc__fail_with(XTC_E_RANGE, __func__,
                              "%" PRIu64 " loops are more than the limit of %" PRIu64,
                              (uint64_t)n_loops, XTC_EXEC_LOOPS_MAX);
    }
    if (n_loops == 0) {
        xtc__note_nondeterminism("the environment, for the count of CPUs in xtc_exec_init");
        n_loops = xtc__cpus_usable("");
        n_loops = n_loops < XTC_EXEC_LOOPS_MAX ? n_loops : XTC_EXEC_LOOPS_MAX;
    }
    return xtc__exec_create(__func__, n_loops, false, out);
}

static int exec_check(const char *call, const struct xtc_exec *exec) {
    int status;

    if (exec == NULL) {
        return xtc__fail(XTC_E_INVAL, call, "the executor is NULL");
    }
    status = XTC_LOAD(&exec->status, RELAXED);
    if (status == XTC__EXEC_FINISHED || status == XTC__EXEC_INHERITED) {
        return xtc__exec_fail_closed(call, exec);
    }
    return XTC_OK;
}

int xtc_exec_run(xtc_exec_t *exec) {
    XTC_HOLD_OFF_CANCEL;
    int rc = exec_check(__func__, exec);

    return rc != XTC_OK ? rc : xtc__exec_run(__func__, exec);
}

int xtc_exec_stop(xtc_exec_t *exec) {
    int rc = exec_check(__func__, exec);

    return rc != XTC_OK ? rc : xtc__exec_stop(__func__, exec);
}

int xtc_exec_fini(xtc_exec_t *exec) {
    XTC_HOLD_OFF_CANCEL;
    int rc = exec_check(__func__, exec);

    return rc != XTC_OK ? rc : xtc__exec_finish(__func__, exec);
}

int xtc_exec_n_loops(xtc_exec_t *exec) {
    int rc = exec_check(__func__, exec);

    return rc != XTC_OK ? rc : exec->n_loops;
}

static struct xtc_loop *exec_loop_at(const char *call, struct xtc_exec *exec, int index) {
    if (exec_check(call, exec) != XTC_OK) {
        return NULL;
    }
    if (index < 0 || index >= exec->n_loops) {
        (void)xtc__fail_with(XTC_E_INVAL, call, "there is no loop %" PRId64 " among %" PRIu64,
                             (uint64_t)(int64_t)index, (uint64_t)exec->n_loops);
        return NULL;
    }
    return &exec->loops[index];
}

xtc_loop_t *xtc_exec_loop(xtc_exec_t *exec, int index) {
    return exec_loop_at(__func__, exec, index);
}

int xtc_exec_loop_id(void) {
    const struct xtc_loop *loop = XTC_THREAD(loop);

    return loop != NULL ? loop->index : -1;
}

int xtc_exec_spawn(xtc_exec_t *exec, xtc_task_fn fn, void *user, xtc_task_t **out) {
    struct xtc_loop *loop = XTC_THREAD(loop);
    int rc = exec_check(__func__, exec);

    if (rc != XTC_OK) {
        return rc;
    }
    if (loop == NULL || loop->exec != exec) {
        loop = &exec->loops[XTC_FETCH_ADD(&exec->n_placed, 1, RELAXED) % (unsigned)exec->n_loops];
    }
    return xtc__stackless_spawn(__func__, loop, true, fn, user, out);
}

int xtc_exec_spawn_on(xtc_exec_t *exec, int index, xtc_task_fn fn, void *user, xtc_task_t **out) {
    struct xtc_loop *loop = exec_loop_at(__func__, exec, index);

    return loop == NULL ? XTC_E_INVAL : xtc__stackless_spawn(__func__, loop, false, fn, user, out);
}
