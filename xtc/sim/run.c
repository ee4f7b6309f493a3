#include "xtc/sim/run.h"

#include <stdlib.h>

#include "xtc/base/error.h"
#include "xtc/base/report.h"
#include "xtc/sched/exec/create.h"
#include "xtc/sched/exec/lifecycle.h"
#include "xtc/sim/chance.h"
#include "xtc/sim/life.h"
#include "xtc/sim/tasks.h"

enum { RUN_DEFAULT_LOOPS = 2 };

/*
 * Does what xtc__exec_end() does, but sets the flag with a plain store. An atomic operation can be
 * a switch point, and by the time that it returned another run might have begun.
 */
static void run_stop(struct xtc_exec *exec) {
    exec->ending = XTC__END_STOPPED;
    for (int i = 0; i < exec->n_loops; i++) {
        (void)xtc__loop_wake(&exec->loops[i]);
    }
}

/* Stops every executor that is running and not yet ending. Returns false if there was none. */
static bool run_stop_all(struct xtc__sim *sim, int verdict) {
    bool has_stopped = false;

    for (int i = 0; i < sim->n_execs; i++) {
        struct xtc_exec *exec = sim->execs[i];

        if (exec->status == XTC__EXEC_RUNNING && exec->ending == 0) {
            sim->verdict = verdict;
            run_stop(exec);
            has_stopped = true;
        }
    }
    return has_stopped;
}

bool xtc__sim_take_step(struct xtc__sim *sim) {
    if (sim->steps_left == 0) {
        (void)run_stop_all(sim, XTC_E_AGAIN);
        return false;
    }
    sim->steps_left -= sim->steps_left > 0;
    return true;
}

void xtc__sim_give_up(const struct xtc__sim *sim, const char *why) {
    xtc__report_always("the simulation of seed %" PRIu64 " %s", sim->seed, why);
    abort();
}

void xtc__sim_stuck(struct xtc__sim *sim) {
    if (!run_stop_all(sim, XTC_E_DEADLK)) {
        xtc__sim_give_up(sim, "is stuck outside a run: its caller, or a job of the pool, waits for "
                              "what cannot come while no loop runs");
    }
}

int xtc__sim_verdict(const char *call, struct xtc_exec *exec) {
    struct xtc__sim *sim = xtc__sim_of(exec->loops->seam);

    /*
     * The limit on steps is lifted as the last run ends. Otherwise a pool job that ran out of steps
     * could stop the executor once more, which would end its next run.
     */
    if (sim->n_running == 1) {
        sim->steps_left = -1;
    }
    if (sim->verdict == XTC_OK || exec->n_keep_alives == 0) {
        return XTC_OK;
    }
    if (sim->verdict == XTC_E_AGAIN) {
        return xtc__fail(XTC_E_AGAIN, call, "the steps ran out");
    }
    return xtc__fail_with(XTC_E_DEADLK, call,
                          "nothing can wake the %" PRIu64 " that are left, with seed %" PRIu64,
                          xtc__sim_report_deadlock(sim, exec), sim->seed);
}

int xtc_sim_exec_init(xtc_exec_t **out, int n_loops, uint64_t seed) {
    struct xtc__sim *sim;
    int rc;

    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    *out = NULL;
    if (n_loops < 0 || n_loops > XTC_EXEC_LOOPS_MAX) {
        return xtc__fail_with(n_loops < 0 ? XTC_E_INVAL : XTC_E_RANGE, __func__,
                              "%" PRId64 " loops is not from 0 to %" PRIu64,
                              (uint64_t)(int64_t)n_loops, XTC_EXEC_LOOPS_MAX);
    }
    if ((rc = xtc__sim_open(__func__, seed, &sim)) != XTC_OK) {
        return rc;
    }
    rc = xtc__exec_create(__func__, n_loops != 0 ? n_loops : RUN_DEFAULT_LOOPS, false, out);
    if (rc != XTC_OK) {
        xtc__sim_close(sim);
    }
    return rc;
}

static int run_check_adoptable(const char *call, const struct xtc_exec *exec) {
    if (XTC_LOAD(&exec->status, ACQUIRE) != XTC__EXEC_READY) {
        return xtc__exec_fail_closed(call, exec);
    }
    for (const struct xtc_loop *loop = exec->loops; loop < exec->loops + exec->n_loops; loop++) {
        if (XTC_LOAD(&loop->tasks_run, RELAXED) != 0 || loop->timers.wheel.tick != 0) {
            return xtc__fail(XTC_E_INVAL, call,
                             "the executor has run on real threads, so no seed decides its state");
        }
    }
    return XTC_OK;
}

/* Makes a simulation around an executor that was set up outside one. */
static int run_adopt(const char *call, struct xtc_exec *exec, uint64_t seed) {
    struct xtc__sim *sim;
    int rc = run_check_adoptable(call, exec);

    if (rc != XTC_OK || (rc = xtc__sim_open(call, seed, &sim)) != XTC_OK) {
        return rc;
    }
    xtc__exec_set_seam(exec, &sim->seam);
    sim->seam.sim->exec_made(exec);
    for (struct xtc_loop *loop = exec->loops; loop < exec->loops + exec->n_loops; loop++) {
        xtc__timers_restart(loop);
        XTC_LIST_EACH(node, &loop->owned.tasks) {
            (void)xtc__sim_task_of(sim, XTC_CONTAINER_OF(node, struct xtc__task, owned_link));
        }
    }
    xtc__sim_leave(sim);
    return XTC_OK;
}

int xtc_sim_exec_run(xtc_exec_t *exec, uint64_t seed, long max_steps) {
    struct xtc__sim *sim;
    int rc;

    if (exec == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the executor is NULL");
    }
    if (XTC_THREAD(loop) != NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the caller is on a loop, which this would block");
    }
    if (!xtc__loop_is_simulated(exec->loops) && (rc = run_adopt(__func__, exec, seed)) != XTC_OK) {
        return rc;
    }
    sim = xtc__sim_of(exec->loops->seam);
    if ((rc = xtc__sim_enter(__func__, sim)) != XTC_OK) {
        return rc;
    }
    if (seed != sim->latest_seed) {
        xtc__sim_seed(sim, seed);
    }
    sim->steps_left = max_steps > 0 ? max_steps : -1;
    rc = xtc__exec_run(__func__, exec);
    sim->steps_left = -1;
    xtc__sim_leave(sim);
    return rc;
}

int xtc_sim_active(void) {
    return xtc__sim_here() != NULL;
}
