#include "xtc/sched/exec/lifecycle.h"

#include "xtc/base/error.h"
#include "xtc/base/report.h"
#include "xtc/sched/exec/runner.h"
#include "xtc/sched/exec/worker.h"
#include "xtc/sched/fiber.h"

int xtc__exec_n_alive(struct xtc_exec *exec) {
    int n_alive = 0;

    for (struct xtc_loop *loop = exec->loops; loop < exec->loops + exec->n_loops; loop++) {
        xtc__spin_lock(&loop->owned.lock, XTC__RANK_OWNED);
        n_alive += loop->owned.n_alive;
        xtc__spin_unlock(&loop->owned.lock, XTC__RANK_OWNED);
    }
    return n_alive;
}

/* Whether a task has frames that may hold the addresses of its thread's thread-locals. */
static bool exec_task_is_tied(const struct xtc__task *task) {
    const struct xtc__region *region;

    /* A fiber that another thread is still spawning has no stack yet, so it is not tied. */
    if (task->kind == XTC__TASK_STACKLESS || task->fiber == NULL) {
        return false;
    }
    region = &task->fiber->region;
    return !task->fiber_class->may_change_thread ||
           (region->task_id == task->id && region->depth != 0);
}

struct xtc__task *xtc__exec_find_tied(struct xtc_exec *exec, bool only_if_resumed) {
    struct xtc__task *found = NULL;

    if (xtc__loop_is_simulated(exec->loops) ||
        exec->loops->worker->last_thread == xtc__thread_serial()) {
        return NULL;
    }
    for (struct xtc_loop *loop = exec->loops; loop < exec->loops + exec->n_loops; loop++) {
        xtc__spin_lock(&loop->owned.lock, XTC__RANK_OWNED);
        for (struct xtc__list *node = loop->owned.tasks.next;
             node != &loop->owned.tasks && found == NULL; node = node->next) {
            struct xtc__task *task = XTC_CONTAINER_OF(node, struct xtc__task, owned_link);

            if (exec_task_is_tied(task) && XTC_LOAD(&task->loop, RELAXED) == exec->loops &&
                (!only_if_resumed || task->unwinds || task->mask_depth != 0 || task->exiting)) {
                found = task;
            }
        }
        xtc__spin_unlock(&loop->owned.lock, XTC__RANK_OWNED);
    }
    return found;
}

/* Refuses a run that would resume a pinned fiber on a different thread from its last one. */
static int exec_check_thread(const char *call, struct xtc_exec *exec) {
    const struct xtc__task *tied = xtc__exec_find_tied(exec, false);
    char who[96] = "";

    if (tied == NULL) {
        exec->loops->worker->last_thread = xtc__thread_serial();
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
    /*
     * The acquire pairs with xtc__exec_unclaim(), since the last run may have been on another
     * thread.
     */
    if (!XTC_CAS(&exec->status, &expected, (int)status, ACQUIRE)) {
        return xtc__exec_fail_closed(call, exec);
    }
    if (sim != NULL) {
        rc = sim->enter(call, exec);
    } else {
        xtc__note_nondeterminism("a real loop");
        rc = status == XTC__EXEC_RUNNING ? exec_check_thread(call, exec) : XTC_OK;
    }
    XTC_POKE(&exec->unrun_since_ns, 0);
    if (rc != XTC_OK) {
        XTC_STORE(&exec->status, XTC__EXEC_READY, RELEASE);
    }
    return rc;
}

int xtc__exec_unclaim(const char *call, struct xtc_exec *exec, unsigned used_up) {
    const struct xtc__sim_calls *sim = exec->loops->seam->sim;
    int rc = sim != NULL ? sim->leave(call, exec) : XTC_OK;

    XTC_ASSERT(XTC_PEEK(&exec->status) == XTC__EXEC_RUNNING);
    if (used_up != 0) {
        (void)XTC_FETCH_AND(&exec->ending, ~used_up, RELAXED);
    }
    XTC_STORE(&exec->status, XTC__EXEC_READY, RELEASE);
    return rc;
}

int xtc__exec_run(const char *call, struct xtc_exec *exec) {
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
    if (xtc__exec_n_alive(exec) == 0) {
        xtc__runners_end(exec);
    }
    xtc__report_flush();
    if (errnum != 0) {
        rc = xtc__fail_now(XTC_E_RESOURCE, errnum, call, "cannot start the thread of loop %d of %d",
                           n_started, exec->n_loops);
        (void)xtc__exec_unclaim(NULL, exec, XTC__END_STOPPED | XTC__END_NO_WORK);
        return rc;
    }
    return xtc__exec_unclaim(call, exec, XTC__END_STOPPED | XTC__END_NO_WORK);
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
