/*
 * Finishing an executor, which ends every task that is still alive. The loops run one at a time, in
 * rounds, each on its own thread.
 */
#include "xtc/base/report.h"
#include "xtc/sched/async.h"
#include "xtc/sched/exec/create.h"
#include "xtc/sched/exec/idle.h"
#include "xtc/sched/exec/lifecycle.h"
#include "xtc/sched/exec/runner.h"
#include "xtc/sched/exec/worker.h"
#include "xtc/sched/fiber.h"
#include "xtc/sched/polling.h"

/* How long masks, hooks and unwinding may delay the finish before the kills are forced. */
#define FINISH_GRACE_NS XTC_SEC

/*
 * Only the last loop of a round sleeps, and for at most this long, so that the others are checked.
 */
#define FINISH_POLL_NS XTC_MS

static void finish_kill_all(struct xtc_loop *loop, uint64_t kill) {
    xtc__spin_lock(&loop->owned.lock, XTC__RANK_OWNED);
    XTC_LIST_EACH(node, &loop->owned.tasks) {
        struct xtc__task *task = XTC_CONTAINER_OF(node, struct xtc__task, owned_link);

        (void)xtc__task_wake(task, task->id, kill);
    }
    xtc__spin_unlock(&loop->owned.lock, XTC__RANK_OWNED);
}

/*
 * Reports the fibers that are still alive after their kill. The lock is released during each
 * report. That is safe because no task runs meanwhile: only a task that has already finished can
 * leave the list, so the one being reported stays in it.
 */
static void finish_report_stragglers(struct xtc_loop *loop) {
    xtc__spin_lock(&loop->owned.lock, XTC__RANK_OWNED);
    XTC_LIST_EACH(node, &loop->owned.tasks) {
        struct xtc__task *task = XTC_CONTAINER_OF(node, struct xtc__task, owned_link);
        char who[384] = "";

        if ((XTC_LOAD(&task->state, RELAXED) & XTC__STATE_FIBER) != 0) {
            xtc__spin_unlock(&loop->owned.lock, XTC__RANK_OWNED);
            task->fiber_class->describe(task, who, sizeof who);
            xtc__report("%s held off the kill of its finishing loop for a second, and is ended",
                        who);
            xtc__spin_lock(&loop->owned.lock, XTC__RANK_OWNED);
        }
    }
    xtc__spin_unlock(&loop->owned.lock, XTC__RANK_OWNED);
}

/* Runs one batch of a loop. The last loop of a round waits a little if no loop had any work. */
static void finish_turn(struct xtc_loop *loop, void *arg) {
    bool *worked = arg;

    xtc__worker_enter(loop);
    *worked |= xtc__worker_batch(loop);
    if (!*worked && loop == &loop->exec->loops[loop->exec->n_loops - 1]) {
        xtc__loop_idle(loop, loop->seam->clock_mono() + FINISH_POLL_NS);
    }
    xtc__worker_leave(loop);
}

static void finish_round(struct xtc_exec *exec) {
    bool worked = false;

    for (int i = 0; i < exec->n_loops; i++) {
        xtc__runner_call(&exec->loops[i], finish_turn, &worked);
    }
}

static void finish_close_poller(struct xtc_loop *loop, void *unused) {
    (void)unused;
    xtc__polling_close(loop);
}

/*
 * Reports a pinned fiber that will clean up on the wrong thread. The finish goes ahead even so,
 * since refusing would lose the clean-up of every process, and the right thread may have ended.
 */
static void finish_report_change_of_thread(const char *call, struct xtc_exec *exec) {
    const struct xtc__task *tied = xtc__exec_find_tied(exec, true);
    char who[384] = "";

    if (tied != NULL) {
        tied->fiber_class->describe(tied, who, sizeof who);
        xtc__report("%s is pinned, but cleans up on another thread; call %s() on the thread that "
                    "ran the loop",
                    who, call);
    }
}

/*
 * Runs the loops until no task is alive, and forces the kills if the grace period runs out. That
 * period restarts whenever a task ends, so that a million quick exits, or one slow hook, do not use
 * up the time of the other tasks.
 */
static void finish_drain(struct xtc_exec *exec) {
    const struct xtc__seam *seam = exec->loops->seam;
    int64_t force_ns = XTC_NEVER;
    bool has_forced = false;

    for (int before = 0, n_alive; (n_alive = xtc__exec_n_alive(exec)) != 0; before = n_alive) {
        if (n_alive != before) {
            force_ns = seam->clock_mono() + FINISH_GRACE_NS;
        } else if (!has_forced && seam->clock_mono() >= force_ns) {
            has_forced = true;
            for (int i = 0; i < exec->n_loops; i++) {
                finish_report_stragglers(&exec->loops[i]);
                finish_kill_all(&exec->loops[i], xtc__state_forced_kill(XTC_E_ABORTED));
            }
        }
        finish_round(exec);
    }
}

int xtc__exec_finish(const char *call, struct xtc_exec *exec) {
    int rc = xtc__exec_claim(call, exec, XTC__EXEC_FINISHING);

    if (rc != XTC_OK) {
        return rc;
    }
    finish_report_change_of_thread(call, exec);
    for (struct xtc_loop *loop = exec->loops; loop < exec->loops + exec->n_loops; loop++) {
        xtc__spin_lock(&loop->owned.lock, XTC__RANK_OWNED);
        loop->owned.open = false;
        xtc__spin_unlock(&loop->owned.lock, XTC__RANK_OWNED);
        xtc__timers_close(loop);
        finish_kill_all(loop, xtc__state_kill(XTC_E_ABORTED));
    }
    finish_drain(exec);
    for (int i = 0; i < exec->n_loops; i++) {
        xtc__runner_call(&exec->loops[i], finish_close_poller, NULL);
        xtc__async_drop_results(&exec->loops[i]);
    }
    xtc__runners_end(exec);
    xtc__exec_recycle(exec);
    xtc__report_flush();
    return XTC_OK;
}
