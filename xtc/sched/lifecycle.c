#include "xtc/sched/lifecycle.h"

#include "xtc/base/error.h"
#include "xtc/base/report.h"
#include "xtc/sched/fiber.h"
#include "xtc/sched/idle.h"
#include "xtc/sched/runner.h"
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

int xtc__exec_n_alive(struct xtc_exec *exec) {
    int n_alive = 0;

    for (struct xtc_loop *loop = exec->loops; loop < exec->loops + exec->n_loops; loop++) {
        xtc__spin_lock(&loop->roster.lock, XTC__RANK_ROSTER);
        n_alive += loop->roster.n_alive;
        xtc__spin_unlock(&loop->roster.lock, XTC__RANK_ROSTER);
    }
    return n_alive;
}

/* Whether a task has frames that may hold the addresses of its thread's thread-locals. */
static bool exec_task_is_tied(const struct xtc__task *task) {
    const struct xtc__region *region;

    /* One that another thread is still spawning has no stack yet. */
    if (task->kind == XTC__TASK_STACKLESS || task->fiber == NULL) {
        return false;
    }
    region = &task->fiber->region;
    return !task->fiber_class->may_change_thread ||
           (region->task_id == task->id && region->depth != 0);
}

struct xtc__task *xtc__exec_find_tied(struct xtc_exec *exec, bool only_if_resumed) {
    struct xtc__task *found = NULL;

    if (exec->loops->is_simulated || exec->last_thread == xtc__thread_serial()) {
        return NULL;
    }
    for (struct xtc_loop *loop = exec->loops; loop < exec->loops + exec->n_loops; loop++) {
        xtc__spin_lock(&loop->roster.lock, XTC__RANK_ROSTER);
        for (struct xtc__list *node = loop->roster.tasks.next;
             node != &loop->roster.tasks && found == NULL; node = node->next) {
            struct xtc__task *task = XTC_CONTAINER_OF(node, struct xtc__task, roster);

            if (exec_task_is_tied(task) && XTC_LOAD(&task->loop, RELAXED) == exec->loops &&
                (!only_if_resumed || task->unwinds || task->mask_depth != 0 || task->exiting)) {
                found = task;
            }
        }
        xtc__spin_unlock(&loop->roster.lock, XTC__RANK_ROSTER);
    }
    return found;
}

/* Refuses a run that would resume a pinned fiber on another thread than it had. */
static int exec_check_thread(const char *call, struct xtc_exec *exec) {
    const struct xtc__task *tied = xtc__exec_find_tied(exec, false);
    char who[96] = "";

    if (tied == NULL) {
        exec->last_thread = xtc__thread_serial();
        return XTC_OK;
    }
    tied->fiber_class->describe(tied, who, sizeof who);
    return xtc__fail_now(XTC_E_INVAL, 0, call,
                         "%s is pinned to the thread that ran this loop before; run it from that "
                         "thread, or spawn the process as migratable",
                         who);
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
    if (sim != NULL) {
        rc = sim->enter(call, exec);
    } else {
        xtc__guard_real("a real loop");
        rc = status == XTC__EXEC_RUNNING ? exec_check_thread(call, exec) : XTC_OK;
    }
    XTC_POKE(&exec->unrun_since_ns, 0);
    if (rc != XTC_OK) {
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

int xtc__exec_run(const char *call, struct xtc_exec *exec) {
    const struct xtc__seam *seam = exec->loops->seam;
    int rc = xtc__exec_claim(call, exec, XTC__EXEC_RUNNING);
    int n_started = 1;
    int errnum = 0;

    if (rc != XTC_OK) {
        return rc;
    }
    while (n_started < exec->n_loops && errnum == 0) {
        errnum = xtc__runner_start(&exec->loops[n_started]);
        n_started += errnum == 0;
    }
    if (errnum != 0) {
        xtc__exec_end(exec, XTC__END_STOPPED);
    }
    xtc__worker_run(&exec->loops[0]);
    for (int i = 1; i < n_started; i++) {
        xtc__runner_await(&exec->loops[i]);
    }
    if (seam->sim == NULL && xtc__exec_n_alive(exec) == 0) {
        xtc__runners_end(exec);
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
