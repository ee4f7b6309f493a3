/*
 * Steps that have work done elsewhere: by timers, stackless tasks, fibers, futures and pool jobs.
 * They check that the work is done exactly once.
 */
#include <string.h>
#include <xtc_blocking.h>
#include <xtc_future.h>

#include "xtc/sim/explore/program.h"

enum { ERRANDS_MAX = ACTORS_MAX * STEPS_MAX * 2 };

struct errand {
    void (*fn)(void *arg);
    void *arg;
    int64_t due_ns;
    bool is_running, has_parked, is_over;
};

/* An actor's call on the blocking pool. */
struct job {
    struct actor *caller;
    bool is_submitted, has_started, is_over;
};

static struct errand errands[ERRANDS_MAX];
static int n_errands;
static struct job jobs[ACTORS_MAX];
static xtc_task_t *awaited[ACTORS_MAX];

void errands_reset(void) {
    n_errands = 0;
    memset(jobs, 0, sizeof jobs);
    INSIST(xtc_blocking_pool_size(1 + (int)roll(&program.dice, 2)));
}

void errands_require_done(void) {
    for (int i = 0; i < n_errands; i++) {
        REQUIRE(errands[i].is_over, "a timer or a task never ran");
    }
}

void errands_finish(void) {
    for (int i = 0; i < n_errands; i++) {
        if (!errands[i].is_over) {
            errands[i].fn(errands[i].arg);
        }
    }
}

/* ---- Errands ---- */

static struct errand *errand_make(void (*fn)(void *arg), void *arg, int64_t delay_ns) {
    int64_t due_ns = xtc_clock_mono() + delay_ns;

    REQUIRE(n_errands < ERRANDS_MAX, "the model is too small");
    errands[n_errands] = (struct errand){.fn = fn, .arg = arg, .due_ns = due_ns};
    return &errands[n_errands++];
}

static void errand_do(void *arg) {
    struct errand *errand = arg;

    REQUIRE(!errand->is_over, "an errand ran twice, or after it was cancelled");
    REQUIRE(xtc_clock_mono() >= errand->due_ns, "a timer fired early");
    errand->is_over = true;
    errand->fn(errand->arg);
}

static intptr_t errand_as_fiber(void *arg) {
    struct errand *errand = arg;
    int64_t left_ns = errand->due_ns - xtc_clock_mono();

    INSIST(xtc_proc_sleep(left_ns > 0 ? left_ns : 0));
    errand_do(errand);
    return (intptr_t)errand;
}

static int errand_as_task(xtc_task_t *task, void *arg) {
    struct errand *errand = arg;
    int64_t left_ns = errand->due_ns - xtc_clock_mono();

    REQUIRE(!errand->is_running, "a task is running on two loops");
    errand->is_running = true;
    tally_if(errand->has_parked, SAW_TASK_WOKEN);
    if (left_ns > 0) {
        INSIST(xtc_task_park_on_timer(task, left_ns));
        errand->has_parked = true;
    } else {
        errand_do(errand);
    }
    xtc_sim_switch_point();
    errand->is_running = false;
    return left_ns > 0 ? XTC_TASK_PENDING : XTC_TASK_DONE;
}

void errand_start(uint64_t *dice, void (*fn)(void *arg), void *arg) {
    int64_t delay_ns = one_in(dice, 3) ? 0 : roll_delay(dice);
    struct errand *errand = errand_make(fn, arg, delay_ns);
    xtc_loop_t *loop = roll_loop(dice);
    unsigned choice = roll(dice, 3);

    INSIST(choice == 0   ? xtc_timer_set(loop, delay_ns, errand_do, errand, NULL)
           : choice == 1 ? xtc_async(loop, errand_as_fiber, errand, NULL)
                         : xtc_exec_spawn(program.exec, errand_as_task, errand, NULL));
}

static void pass_switch_point(void *unused) {
    (void)unused;
    xtc_sim_switch_point();
}

void step_timer(struct actor *self) {
    int64_t delay_ns = roll_delay(&self->dice);
    struct errand *errand = errand_make(pass_switch_point, NULL, delay_ns);
    xtc_loop_t *loop = roll_loop(&self->dice);
    xtc_timer_t *timer = NULL;
    int rc;

    INSIST(xtc_timer_set(loop, delay_ns, errand_do, errand, &timer));
    step_pause(self);
    rc = ALLOW(xtc_timer_try_cancel(timer), MAY(XTC_E_AGAIN) | MAY(XTC_E_NOTFOUND));
    if (rc == XTC_OK) {
        REQUIRE(!errand->is_over, "a timer was cancelled after it fired");
        errand->is_over = true;
        tally(SAW_TIMER_CANCELLED);
    } else if (rc == XTC_E_NOTFOUND) {
        REQUIRE(errand->is_over, "a timer is gone and has not fired");
        tally(SAW_TIMER_FIRED);
    }
}

void step_await(struct actor *self) {
    struct errand *errand = errand_make(pass_switch_point, NULL, roll_delay(&self->dice));
    xtc_loop_t *loop = roll_loop(&self->dice);
    xtc_task_t **fiber = &awaited[self->index];
    intptr_t result = 0;

    INSIST(xtc_async(loop, errand_as_fiber, errand, fiber));
    wait_begin_for(self, WAIT_AWAIT, XTC_FOREVER);
    if (wait_end(self, xtc_await(*fiber, &result), 0) == XTC_OK) {
        REQUIRE(result == (intptr_t)errand && errand->is_over, "an await has the wrong result");
    } else {
        INSIST(xtc_task_detach(*fiber));
    }
    *fiber = NULL;
}

/* ---- Futures ---- */

enum { PROMISED_VALUE = 2 }; /* also the value of two futures combined */

static void keep_promise(void *promise) {
    INSIST(xtc_promise_set(promise, PROMISED_VALUE, XTC_OK));
}

static xtc_future_t *future_start(struct actor *self) {
    xtc_promise_t *promise = NULL;
    xtc_future_t *future = NULL;

    INSIST(xtc_future_new_pair(&promise, &future));
    errand_start(&self->dice, keep_promise, promise);
    return future;
}

void step_future(struct actor *self) {
    xtc_future_t *future = future_start(self);
    intptr_t value = 0;
    int rc;

    if (one_in(&self->dice, 2)) {
        xtc_future_t *both[] = {future, future_start(self)};
        bool needs_all = one_in(&self->dice, 2);

        INSIST((needs_all ? xtc_future_when_all : xtc_future_when_any)(both, 2, &future));
        tally(SAW_FUTURES_COMBINED);
    }
    do {
        rc = wait_end(self, xtc_future_wait(future, &value, wait_begin(self, WAIT_FUTURE)), 0);
    } while (rc == XTC_E_AGAIN && one_in(&self->dice, 2));
    if (rc == XTC_E_AGAIN) {
        xtc_future_drop(future);
    }
    REQUIRE(rc != XTC_OK || value == PROMISED_VALUE, "a future has the wrong value");
}

/* ---- The blocking pool ---- */

/* A pool job, which calls the library as any plain thread would. */
static int job_run(void *arg) {
    struct job *job = arg;
    struct actor *caller = job->caller;
    unsigned choice = roll(&caller->dice, 8);

    REQUIRE(job->is_submitted && !job->has_started, "a job ran twice, or after it was withdrawn");
    job->has_started = true;
    if (choice == 0) {
        INSIST(xtc_proc_sleep(roll_delay(&caller->dice)));
    } else if (choice < 3) {
        locks_visit_as_thread(choice == 1 ? XTC_FOREVER : roll_delay(&caller->dice));
    } else if (choice < 5) {
        mail_send_as_thread(caller);
    } else if (choice == 5) {
        errand_start(&caller->dice, pass_switch_point, NULL);
    } else if (choice == 6) {
        relations_kill(actor_choose(caller), 1);
    }
    job->is_over = true;
    return caller->index;
}

static void job_leave(struct job *job) {
    REQUIRE(job->has_started == job->is_over, "a job has outlasted its caller");
    tally_if(job->is_submitted && !job->has_started, SAW_JOB_WITHDRAWN);
    job->is_submitted = false;
}

void step_blocking(struct actor *self) {
    struct job *job = &jobs[self->index];
    int result = -1;

    *job = (struct job){.caller = self, .is_submitted = true};
    wait_begin_for(self, WAIT_BLOCKING, XTC_FOREVER);
    if (wait_end(self, xtc_blocking_run(job_run, job, &result), 0) == XTC_OK) {
        REQUIRE(job->is_over && result == self->index, "a job has the wrong result");
    }
    job_leave(job);
}

void errands_forget(struct actor *self) {
    job_leave(&jobs[self->index]);
    if (awaited[self->index] != NULL) {
        INSIST(xtc_task_detach(awaited[self->index]));
        awaited[self->index] = NULL;
    }
}
