/*
 * Each thread's timer, and the handler of its signal.
 *
 * One timer serves both the tick and the check for hogs. If that check needs the shorter period,
 * only one signal in every few counts as a tick. A thread's record is shared only with its own
 * handler. The handler does nothing while `live` is false, and the thread clears `live` while it
 * makes changes.
 *
 * The handler stops the timer when it finds the loop idle, and the next batch starts it again. So a
 * short sleep costs no system call, and a long one costs a single signal.
 *
 * The handler is installed while any thread has a timer, and runs on the signal stack. A fiber
 * cannot be switched out from there, since later signals would overwrite its signal frame. So a
 * handler that has decided to switch checks that the fiber's stack has room, and has the signal
 * delivered again on that stack. The second handler then switches.
 */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <xtc_preempt.h>

#include "probes/probes.h"
#include "xtc/base/fork.h"
#include "xtc/base/report.h"
#include "xtc/sched/preempt/preempt.h"
#include "xtc/sched/record/thread_list.h"

enum { TICK_CHECKS_PER_THRESHOLD = 4 };

struct xtc__tick {
    bool live;   /* atomic */
    bool paused; /* atomic */
    bool has_timer;
    bool was_blocked; /* whether the signal was blocked before the timer was made */
    int timer;
    /* The periods asked for by xtc_preempt_arm(), the executor and the hog threshold; 0 is off. */
    int64_t armed_ns, exec_ns, hog_ns;
    int64_t signals_per_tick; /* 0 if the timer only checks for hogs */
    int64_t n_signals;
    uint64_t n_ticks, n_switches; /* atomic */
    struct xtc__hog_tracker hog;
    bool is_moving; /* the next signal is the second delivery, on the fiber's stack */
    struct xtc__interrupt_move move;
};

static struct {
    pthread_mutex_t mutex; /* protects the rest */
    /*
     * `signo` may also be read atomically. Neither it nor `earlier` changes while there are timers.
     */
    int signo;
    int n_timers;
    struct sigaction earlier;
} ticks = {.mutex = PTHREAD_MUTEX_INITIALIZER, .signo = SIGURG};

XTC_TLS_DEFINE(struct xtc__tick_thread, xtc__this_tick)

XTC_PROBE_SITE static void tick_announce(int involuntary) {
    XTC_PROBE(PREEMPT_TICK, involuntary);
    (void)involuntary;
}

void xtc__tick_take_virtual(struct xtc_loop *loop) {
    tick_announce(0);
    xtc__this_tick()->virtual_tick.n_ticks++;
    XTC_STORE(&loop->preemption->ticked_turn, XTC_LOAD(&loop->tasks_run, RELAXED), RELAXED);
}

/* Stops the timer until the loop's next batch. */
static void tick_pause(struct xtc__tick *tick) {
    xtc__interrupt_timer_set(tick->timer, 0);
    XTC_STORE(&tick->paused, true, RELAXED);
}

/* Switches the running fiber out if that is safe, and otherwise asks it to yield. */
static void tick_act(struct xtc__tick *tick, int signo, void *context) {
    struct xtc_loop *loop = XTC_THREAD(loop);
    int involuntary = loop != NULL && xtc__preempt_may_switch(loop, context);

    if (involuntary && xtc__interrupt_is_on_signal_stack(context)) {
        tick->is_moving = xtc__interrupt_move_begin(context, signo, &ticks, &tick->move);
        if (tick->is_moving) {
            return;
        }
        involuntary = 0;
    }
    XTC_OPAQUE(involuntary);
    tick_announce(involuntary);
    XTC_OWNER_ADD(&tick->n_ticks, 1);
    if (involuntary) {
        XTC_OWNER_ADD(&tick->n_switches, 1);
        xtc__preempt_switch(xtc__current(), context, signo);
    } else if (loop != NULL) {
        XTC_STORE(&loop->preemption->ticked_turn, XTC_LOAD(&loop->tasks_run, RELAXED), RELAXED);
    }
}

static void tick_take(struct xtc__tick *tick, int signo, void *context) {
    struct xtc_loop *loop = XTC_THREAD(loop);

    if (loop != NULL && XTC_LOAD(&loop->is_idle, RELAXED)) {
        tick_pause(tick);
        return;
    }
    if (loop != NULL) {
        xtc__hog_check(&tick->hog, loop, context);
    }
    if (tick->signals_per_tick != 0 && ++tick->n_signals % tick->signals_per_tick == 0) {
        tick_act(tick, signo, context);
    }
}

/*
 * This is out of line so that the address of errno is looked up again. A fiber that was switched
 * out resumes on another thread if that thread finishes its loop.
 */
XTC_NOINLINE static void tick_restore_errno(int value) {
    errno = value;
}

static void tick_handle(int signo, siginfo_t *info, void *context) {
    struct xtc__tick *tick = xtc__this_tick()->tick;
    bool has_moved = tick != NULL && tick->is_moving;
    int saved_errno = errno;

    /*
     * Another signal of this number may have been pending, and have arrived in place of the second
     * delivery. So the move is ended before the signal's origin is checked.
     */
    if (has_moved) {
        tick->is_moving = false;
        xtc__interrupt_move_end(context, signo, &tick->move);
    }
    if ((info->si_code != SI_TIMER && info->si_code != SI_QUEUE) ||
        info->si_value.sival_ptr != &ticks) {
        xtc__interrupt_pass_on(&ticks.earlier, signo, info, context);
    } else if (has_moved) {
        tick_act(tick, signo, context);
    } else if (info->si_code == SI_TIMER && tick != NULL && XTC_LOAD(&tick->live, ACQUIRE) &&
               xtc__this_sim() == NULL) {
        tick_take(tick, signo, context);
    }
    tick_restore_errno(saved_errno);
}

/*
 * Restores the earlier handler, unless the program has since installed one of its own. The caller
 * holds `ticks.mutex`.
 */
static void tick_uninstall(void) {
    struct sigaction now;

    if (sigaction(ticks.signo, NULL, &now) == 0 && now.sa_sigaction == tick_handle) {
        (void)sigaction(ticks.signo, &ticks.earlier, NULL);
    }
}

static void tick_fork(enum xtc__fork_phase phase) {
    struct xtc__tick *tick = xtc__this_tick()->tick;

    if (phase == XTC__FORK_PREPARE) {
        (void)pthread_mutex_lock(&ticks.mutex);
        return;
    }
    if (phase == XTC__FORK_CHILD) { /* a child inherits no timer */
        if (tick != NULL && tick->has_timer && tick->was_blocked) {
            (void)xtc__interrupt_block(ticks.signo, true);
        }
        if (tick != NULL) {
            *tick = (struct xtc__tick){0};
        }
        ticks.n_timers = 0;
        tick_uninstall();
    }
    (void)pthread_mutex_unlock(&ticks.mutex);
}

static void tick_lock(void) {
    xtc__fork_register(XTC__FORK_TICKS, tick_fork);
    (void)pthread_mutex_lock(&ticks.mutex);
}

static int tick_make_timer(struct xtc__tick *tick) {
    struct sigaction ours = {.sa_sigaction = tick_handle,
                             .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    int errnum;

    tick_lock();
    errnum = xtc__interrupt_timer_make(ticks.signo, &ticks, &tick->timer);
    if (errnum == 0) {
        if (ticks.n_timers++ == 0) {
            (void)sigaction(ticks.signo, NULL, &ticks.earlier);
            (void)sigaction(ticks.signo, &ours, NULL);
        }
        tick->was_blocked = xtc__interrupt_block(ticks.signo, false);
        tick->has_timer = true;
    }
    (void)pthread_mutex_unlock(&ticks.mutex);
    return errnum;
}

static void tick_free_timer(struct xtc__tick *tick) {
    xtc__interrupt_timer_free(tick->timer);
    tick->has_timer = false;
    tick_lock();
    /* Unblock the signal briefly, so that a pending one arrives while the handler is still ours. */
    if (xtc__interrupt_block(ticks.signo, false) || tick->was_blocked) {
        (void)xtc__interrupt_block(ticks.signo, true);
    }
    if (--ticks.n_timers == 0) {
        tick_uninstall();
    }
    (void)pthread_mutex_unlock(&ticks.mutex);
}

static int64_t tick_at_least_min(int64_t ns) {
    return ns < XTC_PREEMPT_INTERVAL_MIN ? XTC_PREEMPT_INTERVAL_MIN : ns;
}

/* Returns the period that the timer needs, or 0 for no timer. It also sets `signals_per_tick`. */
static int64_t tick_plan(struct xtc__tick *tick) {
    bool by_exec = tick->armed_ns == 0 || (tick->exec_ns != 0 && tick->exec_ns < tick->armed_ns);
    int64_t interval_ns = by_exec ? tick->exec_ns : tick->armed_ns;
    int64_t check_ns = tick_at_least_min(tick->hog_ns / TICK_CHECKS_PER_THRESHOLD);

    if (interval_ns == 0) {
        tick->signals_per_tick = 0;
        return tick->hog_ns != 0 ? check_ns : 0;
    }
    tick->signals_per_tick =
        tick->hog_ns != 0 && interval_ns > check_ns ? interval_ns / check_ns : 1;
    return tick_at_least_min(interval_ns / tick->signals_per_tick);
}

/* Creates, changes or frees the timer to match the periods asked for. Returns 0 or an errno. */
static int tick_apply(struct xtc__tick *tick) {
    int64_t period_ns;
    int errnum = 0;

    (void)XTC_SWAP(&tick->live, false, ACQUIRE);
    XTC_STORE(&tick->paused, false, RELAXED);
    period_ns = tick_plan(tick);
    if (period_ns == 0 && tick->has_timer) {
        tick_free_timer(tick);
    } else if (period_ns != 0 && !tick->has_timer) {
        errnum = tick_make_timer(tick);
    }
    if (tick->has_timer) {
        XTC_STORE(&tick->live, true, RELEASE);
        xtc__interrupt_timer_set(tick->timer, period_ns);
    }
    return errnum;
}

static void tick_thread_exiting(struct xtc__finalizer *finalizer) {
    struct xtc__tick_thread *own = (struct xtc__tick_thread *)finalizer;
    struct xtc__tick *tick = own->tick;

    if (tick != NULL) {
        tick->armed_ns = tick->exec_ns = tick->hog_ns = 0;
        (void)tick_apply(tick);
        own->tick = NULL;
        free(tick);
    }
}

/*
 * Returns the calling thread's record, which is made on first use and lasts as long as the thread.
 * Returns NULL if there is no memory.
 */
static struct xtc__tick *tick_own(void) {
    struct xtc__tick_thread *own = xtc__this_tick();

    if (own->tick == NULL && xtc__at_thread_exit(&own->at_exit, tick_thread_exiting)) {
        own->tick = calloc(1, sizeof *own->tick);
    }
    return own->tick;
}

void xtc__tick_follow(struct xtc_loop *loop) {
    bool is_real = loop != NULL && !xtc__loop_is_simulated(loop);
    int64_t exec_ns = is_real ? XTC_LOAD(&loop->preemption->tick_ns, RELAXED) : 0;
    int64_t hog_ns = is_real ? XTC_LOAD(&xtc__hog_threshold_ns, RELAXED) : 0;
    struct xtc__tick *tick = (exec_ns | hog_ns) != 0 ? tick_own() : xtc__this_tick()->tick;
    int errnum;

    if (tick == NULL ||
        (tick->exec_ns == exec_ns && tick->hog_ns == hog_ns && !XTC_LOAD(&tick->paused, RELAXED))) {
        return;
    }
    tick->exec_ns = exec_ns;
    tick->hog_ns = hog_ns;
    errnum = tick_apply(tick);
    if (errnum != 0) {
        xtc__report("a loop has no tick, as the system gave it no timer (errno %d); see ulimit -i",
                    errnum);
    }
}

int xtc__tick_check_system(const char *call) {
    return xtc__interrupt_has_timers()
               ? XTC_OK
               : xtc__fail(XTC_E_NOSYS, call, "only Linux has the timers that this needs");
}

int xtc_exec_set_preempt(xtc_exec_t *exec, int64_t interval_ns) {
    struct xtc_loop *here = XTC_THREAD(loop);
    int status;

    if (exec == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the executor is NULL");
    }
    if (interval_ns < 0) {
        return xtc__fail(XTC_E_INVAL, __func__, "the interval is negative");
    }
    status = XTC_LOAD(&exec->status, RELAXED);
    if (status == XTC__EXEC_FINISHED || status == XTC__EXEC_INHERITED) {
        return xtc__exec_fail_closed(__func__, exec);
    }
    if (interval_ns != 0 && !xtc__loop_is_simulated(exec->loops) &&
        xtc__tick_check_system(__func__) != XTC_OK) {
        return XTC_E_NOSYS;
    }
    for (int i = 0; i < exec->n_loops; i++) {
        XTC_STORE(&exec->loops[i].preemption->tick_ns, interval_ns, RELAXED);
    }
    if (here != NULL && here->exec == exec) {
        xtc__tick_follow(here);
    }
    return XTC_OK;
}

int xtc_preempt_arm(int64_t interval_ns) {
    struct xtc__tick *tick;
    int errnum;

    if (interval_ns < 0) {
        return xtc__fail(XTC_E_INVAL, __func__, "the interval is negative");
    }
    if (interval_ns == 0) {
        return xtc_preempt_disarm();
    }
    if (xtc__this_sim() != NULL) {
        xtc__this_tick()->virtual_tick.armed_ns = interval_ns;
        return XTC_OK;
    }
    if (xtc__tick_check_system(__func__) != XTC_OK) {
        return XTC_E_NOSYS;
    }
    tick = tick_own();
    if (tick == NULL) {
        return xtc__fail(XTC_E_NOMEM, __func__, "there is no room for the thread's record");
    }
    tick->armed_ns = interval_ns;
    errnum = tick_apply(tick);
    if (errnum != 0) {
        tick->armed_ns = 0;
        return xtc__fail_now(XTC_E_RESOURCE, errnum, __func__, "cannot make a timer");
    }
    return XTC_OK;
}

int xtc_preempt_disarm(void) {
    struct xtc__tick *tick = xtc__this_tick()->tick;

    if (xtc__this_sim() != NULL) {
        xtc__this_tick()->virtual_tick.armed_ns = 0;
    } else if (tick != NULL && tick->armed_ns != 0) {
        tick->armed_ns = 0;
        (void)tick_apply(tick);
    }
    return XTC_OK;
}

uint64_t xtc_preempt_ticks(void) {
    const struct xtc__tick *tick = xtc__this_tick()->tick;

    if (xtc__this_sim() != NULL) {
        return xtc__this_tick()->virtual_tick.n_ticks;
    }
    return tick != NULL ? XTC_LOAD(&tick->n_ticks, RELAXED) : 0;
}

uint64_t xtc_preempt_switches(void) {
    const struct xtc__tick *tick = xtc__this_tick()->tick;

    return tick != NULL && xtc__this_sim() == NULL ? XTC_LOAD(&tick->n_switches, RELAXED) : 0;
}

int xtc_preempt_signal(void) {
    return XTC_LOAD(&ticks.signo, RELAXED);
}

int xtc_preempt_set_signal(int signo) {
    bool in_use;

    signo = signo != 0 ? signo : SIGURG;
    if (signo != SIGURG && !xtc__interrupt_is_spare(signo)) {
        return xtc__fail_with(XTC_E_INVAL, __func__, "signal %" PRId64 " cannot be the tick's",
                              (uint64_t)(int64_t)signo, 0);
    }
    if (signo == XTC_LOAD(&xtc__profiler_signo, RELAXED)) {
        return xtc__fail(XTC_E_INVAL, __func__, "the profiler is using that signal");
    }
    tick_lock();
    in_use = ticks.n_timers != 0;
    if (!in_use) {
        XTC_STORE(&ticks.signo, signo, RELAXED);
    }
    (void)pthread_mutex_unlock(&ticks.mutex);
    return in_use ? xtc__fail(XTC_E_INVAL, __func__, "a thread has a tick") : XTC_OK;
}
