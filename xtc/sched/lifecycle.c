#include "xtc/sched/lifecycle.h"

#include <stdio.h>

#include "platforms/os.h"
#include "xtc/base/error.h"
#include "xtc/base/report.h"
#include "xtc/sched/idle.h"
#include "xtc/sched/worker.h"

static void exec_ring_all(struct xtc_exec *exec) {
    for (int i = 0; i < exec->n_loops; i++) {
        (void)xtc__loop_ring(&exec->loops[i]);
    }
}

void xtc__exec_hold(struct xtc_exec *exec) {
    (void)XTC_FETCH_ADD(&exec->n_holds, 1, SEQ_CST);
}

/* Sequentially consistent, here and below, for the sleep handshake. */
void xtc__exec_release(struct xtc_exec *exec) {
    if (XTC_FETCH_SUB(&exec->n_holds, 1, SEQ_CST) == 1) {
        exec_ring_all(exec);
    }
}

void xtc__exec_end(struct xtc_exec *exec, unsigned why) {
    if (XTC_FETCH_OR(&exec->ending, why, SEQ_CST) == 0) {
        exec_ring_all(exec);
    }
}

int xtc__exec_fail_closed(const char *call, const struct xtc_exec *exec) {
    switch (XTC_LOAD(&exec->status, RELAXED)) {
    case XTC__EXEC_RUNNING:
        return xtc__fail(XTC_E_INVAL, call, "the loop is running");
    case XTC__EXEC_INHERITED:
        return xtc__fail(XTC_E_INVAL, call, "the loop is from before a fork; make a new one");
    default:
        return xtc__fail(XTC_E_INVAL, call, "the loop is finishing or has finished");
    }
}

int xtc__exec_claim(const char *call, struct xtc_exec *exec, enum xtc__exec_status status) {
    const struct xtc__sim_calls *sim = exec->loops->seam->sim;
    int expected = XTC__EXEC_READY;
    int rc;

    if (XTC_THREAD(loop) != NULL) {
        return xtc__fail(XTC_E_INVAL, call, "the caller is on a loop, which this would block");
    }
    /* Acquire: pairs with xtc__exec_unclaim(), since the last run may have been another thread's.
     */
    if (!XTC_CAS(&exec->status, &expected, (int)status, ACQUIRE)) {
        return xtc__exec_fail_closed(call, exec);
    }
    if (sim == NULL) {
        xtc__guard_real("a real loop");
        return XTC_OK;
    }
    if ((rc = sim->enter(call, exec)) != XTC_OK) {
        XTC_STORE(&exec->status, XTC__EXEC_READY, RELEASE);
    }
    return rc;
}

void xtc__exec_unclaim(struct xtc_exec *exec, unsigned used_up) {
    if (exec->loops->is_simulated) {
        exec->loops->seam->sim->leave(exec);
    }
    if (used_up != 0) {
        (void)XTC_FETCH_AND(&exec->ending, ~used_up, RELAXED);
    }
    XTC_STORE(&exec->status, XTC__EXEC_READY, RELEASE);
}

static void *exec_thread_main(void *arg) {
    struct xtc_loop *loop = arg;
    char name[24];

    if (!loop->is_simulated) {
        (void)snprintf(name, sizeof name, "xtc-loop-%d", loop->index);
        xtc__os_name_thread(name);
    }
    xtc__worker_run(loop);
    return NULL;
}

int xtc__exec_run(const char *call, struct xtc_exec *exec) {
    const struct xtc__seam *seam = exec->loops->seam;
    int rc = xtc__exec_claim(call, exec, XTC__EXEC_RUNNING);
    int n_started = 1;
    int errnum = 0;

    if (rc != XTC_OK) {
        return rc;
    }
    while (n_started < exec->n_loops && errnum == 0) {
        struct xtc_loop *loop = &exec->loops[n_started];

        errnum = seam->thread_start(&loop->thread, exec_thread_main, loop, false);
        n_started += errnum == 0;
    }
    if (errnum != 0) {
        xtc__exec_end(exec, XTC__END_STOPPED);
    }
    xtc__worker_run(&exec->loops[0]);
    for (int i = 1; i < n_started; i++) {
        seam->thread_join(exec->loops[i].thread);
    }
    xtc__report_flush();
    if (errnum != 0) {
        rc = xtc__fail_now(XTC_E_RESOURCE, errnum, call, "cannot start the thread of loop %d of %d",
                           n_started, exec->n_loops);
    } else if (seam->sim != NULL) {
        rc = seam->sim->verdict(call, exec);
    }
    xtc__exec_unclaim(exec, XTC__END_STOPPED | XTC__END_NO_WORK);
    return rc;
}

int xtc__exec_stop(const char *call, struct xtc_exec *exec) {
    struct xtc_loop *here = XTC_THREAD(loop);
    int status = XTC_LOAD(&exec->status, RELAXED);

    if (status == XTC__EXEC_FINISHED || status == XTC__EXEC_INHERITED) {
        return xtc__exec_fail_closed(call, exec);
    }
    if (here != NULL && here->exec == exec) {
        here->turns_left = 0;
    }
    xtc__exec_end(exec, XTC__END_STOPPED);
    return XTC_OK;
}
