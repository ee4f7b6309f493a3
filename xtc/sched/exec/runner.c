/*
 * Whoever gives a runner a job changes its `state` from IDLE to BUSY, and the runner changes it
 * back when the job is done. Each side waits for the other with a futex on that word. An idle
 * runner sets it to GONE, and exits, if all of the program's own threads have ended.
 */
#include "xtc/sched/exec/runner.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "platforms/os/cancel.h"
#include "platforms/os/futex.h"
#include "platforms/os/os.h"
#include "xtc/base/background.h"
#include "xtc/sched/exec/worker.h"

enum { RUNNER_IDLE, RUNNER_BUSY, RUNNER_GONE };

struct xtc__runner {
    uint32_t state; /* atomic; changing it hands over the job's fields */
    void (*job)(struct xtc_loop *loop, void *arg); /* NULL ends the thread */
    void *arg;
    sigset_t callers_mask; /* the blocked signals of whoever gave the job */
    /* Set at creation and never changed. */
    struct xtc_loop *loop;
    union xtc__thread_id thread;
};

static void runner_run_loop(struct xtc_loop *loop, void *unused) {
    (void)unused;
    xtc__worker_run(loop);
}

static void *runner_simulated_main(void *loop) {
    xtc__worker_run(loop);
    return NULL;
}

/*
 * Applies to `own` the changes in the caller's signal mask from `before` to `now`. A new thread
 * would inherit the caller's mask, so a kept thread has to follow it. The thread's own changes,
 * such as unblocking the profiler's signal, are preserved.
 */
static void runner_follow_mask(sigset_t *own, const sigset_t *before, const sigset_t *now) {
    for (int signo = 1; signo < NSIG; signo++) {
        if (sigismember(now, signo) != sigismember(before, signo)) {
            (void)(sigismember(now, signo) == 1 ? sigaddset(own, signo) : sigdelset(own, signo));
        }
    }
}

/*
 * Announces that the job is done, and waits for the next. Returns false if the thread should exit.
 * It blocks all signals while it waits, so that those meant for the program go to the program's own
 * threads.
 */
static bool runner_rest(struct xtc__runner *runner, const char *name) {
    uint32_t state = RUNNER_IDLE;
    sigset_t callers_last_mask = runner->callers_mask;
    sigset_t all, own;

    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_SETMASK, &all, &own);
    xtc__background_enter(name);
    xtc__tsan_release(runner);
    XTC_STORE(&runner->state, RUNNER_IDLE, RELEASE);
    xtc__futex_wake(&runner->state);
    while (state == RUNNER_IDLE) {
        xtc__futex_wait(&runner->state, RUNNER_IDLE,
                        xtc__real_seam.clock_mono() + XTC__BACKGROUND_CHECK_NS);
        if (XTC_LOAD(&runner->state, RELAXED) == RUNNER_IDLE && xtc__background_is_alone()) {
            (void)XTC_CAS(&runner->state, &state, RUNNER_GONE, RELEASE);
        }
        state = XTC_LOAD(&runner->state, ACQUIRE);
    }
    xtc__tsan_acquire(runner);
    xtc__background_leave();
    if (state == RUNNER_GONE || runner->job == NULL) {
        return false;
    }
    runner_follow_mask(&own, &callers_last_mask, &runner->callers_mask);
    (void)pthread_sigmask(SIG_SETMASK, &own, NULL);
    return true;
}

static void *runner_main(void *arg) {
    XTC_HOLD_OFF_CANCEL;
    struct xtc__runner *runner = arg;
    char name[24];

    (void)snprintf(name, sizeof name, "xtc-loop-%d", runner->loop->index);
    xtc__os_name_thread(name);
    do {
        runner->job(runner->loop, runner->arg);
    } while (runner_rest(runner, name));
    return NULL;
}

static void runner_join(struct xtc_loop *loop) {
    loop->seam->thread_join(loop->worker->runner->thread);
    free(loop->worker->runner);
    loop->worker->runner = NULL;
}

/* Gives a job to the loop's runner. Returns false if there is no runner, or it has exited. */
static bool runner_give(struct xtc_loop *loop, void (*job)(struct xtc_loop *, void *), void *arg) {
    struct xtc__runner *runner = loop->worker->runner;
    uint32_t state = RUNNER_IDLE;

    if (runner == NULL) {
        return false;
    }
    runner->job = job;
    runner->arg = arg;
    (void)pthread_sigmask(SIG_BLOCK, NULL, &runner->callers_mask);
    xtc__tsan_release(runner);
    if (!XTC_CAS(&runner->state, &state, RUNNER_BUSY, RELEASE)) {
        runner_join(loop);
        return false;
    }
    xtc__futex_wake(&runner->state);
    return true;
}

int xtc__runner_start(struct xtc_loop *loop) {
    struct xtc__runner *runner;
    int errnum;

    XTC_ASSERT(loop != loop->exec->loops);
    if (runner_give(loop, runner_run_loop, NULL)) {
        return 0;
    }
    runner = malloc(sizeof *runner);
    if (runner == NULL) {
        return ENOMEM;
    }
    *runner = (struct xtc__runner){.state = RUNNER_BUSY, .job = runner_run_loop, .loop = loop};
    (void)pthread_sigmask(SIG_BLOCK, NULL, &runner->callers_mask);
    errnum = xtc__loop_is_simulated(loop)
                 ? loop->seam->thread_start(&runner->thread, runner_simulated_main, loop, false)
                 : loop->seam->thread_start(&runner->thread, runner_main, runner, false);
    if (errnum != 0) {
        free(runner);
        return errnum;
    }
    loop->worker->runner = runner;
    return 0;
}

void xtc__runner_await(struct xtc_loop *loop) {
    if (xtc__loop_is_simulated(loop)) {
        runner_join(loop);
        return;
    }
    while (XTC_LOAD(&loop->worker->runner->state, ACQUIRE) == RUNNER_BUSY) {
        xtc__futex_wait(&loop->worker->runner->state, RUNNER_BUSY, XTC_NEVER);
    }
    xtc__tsan_acquire(loop->worker->runner);
}

void xtc__runner_call(struct xtc_loop *loop, void (*fn)(struct xtc_loop *loop, void *arg),
                      void *arg) {
    if (runner_give(loop, fn, arg)) {
        xtc__runner_await(loop);
    } else {
        fn(loop, arg);
    }
}

void xtc__runners_end(struct xtc_exec *exec) {
    for (int i = 1; i < exec->n_loops; i++) {
        (void)runner_give(&exec->loops[i], NULL, NULL);
    }
    for (int i = 1; i < exec->n_loops; i++) {
        if (exec->loops[i].worker->runner != NULL) {
            runner_join(&exec->loops[i]);
        }
    }
}
