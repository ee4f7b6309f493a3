/*
 * xtc_main(). Nothing that ends a stuck program may depend on a loop. So signals are handled on the
 * signal thread, and the first one starts a *watchdog*: a thread that waits for a second signal or
 * the end of the grace. A simulation has a timer in its place.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <xtc_inspect.h>
#include <xtc_main.h>
#include <xtc_orc.h>

#include "inspect/admin/admin.h"
#include "platforms/os/futex.h"
#include "xtc/app/log.h"
#include "xtc/base/report.h"
#include "xtc/base/text.h"
#include "xtc/io/signal.h"
#include "xtc/proc/tie.h"
#include "xtc/sched/wait.h"

enum { MAIN_SIMULATED_LOOPS = 2 };

#define MAIN_DEFAULT_GRACE_NS (30 * XTC_SEC)

enum { MAIN_NAMED_MAX = 5 };

/* The bits of `events`. Whichever of the last two is set first decides how the program ends. */
enum { MAIN_SIGNALLED = 1, MAIN_SIGNALLED_AGAIN = 2, MAIN_FINISHED = 4, MAIN_GIVEN_UP = 8 };

struct main_run {
    struct xtc__tie tie; /* the main process's end stops the executor */
    int (*fn)(void *arg);
    void *arg;
    xtc_exec_t *exec;
    xtc_pid_t pid;
    int64_t grace_ns;
    int result;
    bool has_returned;
    uint32_t events; /* atomic; the watchdog sleeps on it */
    struct xtc__subscriber *subscriber;

    /* The first signal sets these. */
    int signo;
    bool has_watchdog;
    pthread_t watchdog;
};

static void main_process(void *arg) {
    struct main_run *run = arg;

    (void)xtc_proc_unwind_on_kill(1);
    XTC_POKE(&xtc__current()->fn.proc, (xtc_proc_fn)(void (*)(void))run->fn); /* to show */
    /* No call may follow this one: it would overwrite frames that are lent to a group. */
    run->result = run->fn(run->arg);
    run->has_returned = true;
}

static void main_on_end(struct xtc__tie *tie) {
    struct main_run *run = XTC_CONTAINER_OF(tie, struct main_run, tie);
    const struct xtc__task *task = xtc__task_find(run->pid);

    if (!run->has_returned) {
        run->result = task->exit_reason;
    } else if (run->result < 0 && !xtc__exits_by_kill(task) && task->fiber->error.call != NULL &&
               task->fiber->error.code == run->result) {
        xtc__report("%s", xtc_last_error());
    }
    (void)xtc_exec_stop(run->exec);
}

/* ---- Giving up ---- */

struct main_survivors {
    size_t count;
    char text[640];
};

static int main_note_survivor(const xtc_proc_detail_t *detail, void *arg) {
    struct main_survivors *left = arg;
    const struct xtc__wait_kind *kind = &xtc__wait_kinds[detail->waits_for];
    size_t used = strlen(left->text);

    if (++left->count <= MAIN_NAMED_MAX) {
        (void)snprintf(left->text + used, sizeof left->text - used, "%s%.64s (%" PRIu64 ", %s)",
                       used != 0 ? ", " : "", detail->name, detail->info.pid,
                       detail->waits_for != XTC_WAITS_NOTHING ? kind->word : "running");
    }
    return 0;
}

static void main_report_survivors(const struct main_run *run, bool was_signalled_again) {
    struct main_survivors left = {0};
    char why[64] = "a second signal came";

    if (!was_signalled_again) {
        (void)snprintf(why, sizeof why, "the grace of %g s is over",
                       (double)run->grace_ns / (double)XTC_SEC);
    }
    (void)xtc_inspect_proc_details(main_note_survivor, &left);
    xtc__report_always("%s, with %zu %s left: %s%s", why, left.count,
                       left.count == 1 ? "task" : "tasks", left.text,
                       left.count > MAIN_NAMED_MAX ? " and more" : "");
}

/* Sets MAIN_FINISHED or MAIN_GIVEN_UP, and returns true if neither was set before. */
static bool main_decide(struct main_run *run, uint32_t outcome) {
    uint32_t before = __atomic_fetch_or(&run->events, outcome, __ATOMIC_ACQ_REL);

    return (before & (MAIN_FINISHED | MAIN_GIVEN_UP)) == 0;
}

/* The signal then has its earlier action, which may save a profile before it ends the program. */
static void main_end_program(const struct main_run *run) {
    xtc__signal_unlisten(run->subscriber);
    if (ftrylockfile(stdout) == 0) {
        (void)fflush(stdout);
        funlockfile(stdout);
    }
    (void)kill(getpid(), run->signo);
    (void)sleep(1); /* the signal may be ignored, as it is by the first process of a container */
    _exit(128 + run->signo);
}

static void *main_watchdog(void *arg) {
    struct main_run *run = arg;
    int64_t deadline_ns = xtc__deadline_after(run->grace_ns);
    uint32_t events;

    while ((events = __atomic_load_n(&run->events, __ATOMIC_ACQUIRE)) == MAIN_SIGNALLED &&
           xtc_clock_mono() < deadline_ns) {
        xtc__futex_wait(&run->events, events, deadline_ns);
    }
    if (main_decide(run, MAIN_GIVEN_UP)) {
        main_report_survivors(run, (events & MAIN_SIGNALLED_AGAIN) != 0);
        main_end_program(run);
    }
    return NULL;
}

static void main_give_up_simulated(void *arg) {
    struct main_run *run = arg;

    if (main_decide(run, MAIN_GIVEN_UP)) {
        main_report_survivors(run, (XTC_PEEK(&run->events) & MAIN_SIGNALLED_AGAIN) != 0);
        (void)xtc_exec_stop(run->exec);
    }
}

static void main_on_signal(int signo, void *arg) {
    struct main_run *run = arg;
    bool is_first = run->signo == 0;

    (void)__atomic_fetch_or(&run->events, is_first ? MAIN_SIGNALLED : MAIN_SIGNALLED_AGAIN,
                            __ATOMIC_RELEASE);
    if (is_first) {
        run->signo = signo;
        (void)xtc__proc_kill(run->pid, xtc__state_kill(XTC_EXIT_SHUTDOWN));
    }
    if (xtc__this_sim() != NULL) {
        if (!is_first || run->grace_ns != XTC_FOREVER) {
            (void)xtc_timer_set(xtc_exec_loop(run->exec, 0), is_first ? run->grace_ns : 0,
                                main_give_up_simulated, run, NULL);
        }
    } else if (run->has_watchdog) {
        xtc__futex_wake(&run->events);
    } else if (xtc__thread_start(&run->watchdog, main_watchdog, run) == 0) {
        run->has_watchdog = true;
    } else if (!is_first) {
        _exit(128 + signo);
    }
}

/* ---- Running ---- */

static int main_start(const char *call, struct main_run *run, size_t stack_size) {
    static const struct xtc__tie_ops ops = {main_on_end, NULL};
    static const int signos[] = {SIGINT, SIGTERM, 0};
    xtc_proc_opts_t opts = {.name = "main", .stack_size = stack_size};
    int rc = xtc_proc_spawn(xtc_exec_loop(run->exec, 0), main_process, run, &opts, &run->pid);

    if (rc != XTC_OK) {
        return rc;
    }
    (void)xtc__tie_bind(&run->tie, &ops, run->pid, 0);
    return xtc__signal_listen(call, signos, main_on_signal, run, &run->subscriber);
}

/* Returns false if a simulated program was given up on. A real one has then ended. */
static bool main_stop_watching(struct main_run *run) {
    bool has_finished = main_decide(run, MAIN_FINISHED);

    while (!has_finished && xtc__this_sim() == NULL) {
        (void)pause();
    }
    if (run->subscriber != NULL) {
        xtc__signal_unlisten(run->subscriber);
    }
    if (run->has_watchdog) {
        xtc__futex_wake(&run->events);
        (void)pthread_join(run->watchdog, NULL);
    }
    return has_finished;
}

static int main_check(const char *call, int (*fn)(void *arg), const xtc_main_opts_t *opts) {
    if (!XTC_RESERVED_IS_ZEROED(opts)) {
        return xtc__fail_reserved(call);
    }
    return fn != NULL ? XTC_OK : xtc__fail(XTC_E_INVAL, call, "the function is NULL");
}

int xtc_main(int (*fn)(void *arg), void *arg, const xtc_main_opts_t *opts) {
    xtc_main_opts_t full = opts != NULL ? *opts : (xtc_main_opts_t){0};
    struct main_run run = {.fn = fn, .arg = arg};
    bool is_simulated = xtc__this_sim() != NULL;
    int rc = main_check(__func__, fn, &full);

    xtc__log_configure();
    run.grace_ns = full.grace_ns != 0 ? full.grace_ns : MAIN_DEFAULT_GRACE_NS;
    full.n_loops = full.n_loops == 0 && is_simulated ? MAIN_SIMULATED_LOOPS : full.n_loops;
    rc = rc != XTC_OK ? rc : xtc_exec_init(&run.exec, full.n_loops);
    if (rc == XTC_OK && !is_simulated) {
        xtc__admin_start_by_default();
    }
    rc = rc != XTC_OK ? rc : main_start(__func__, &run, full.stack_size);
    rc = rc != XTC_OK ? rc : xtc_exec_run(run.exec);
    if (rc != XTC_OK) {
        xtc__report_always("%s", xtc_last_error());
    }
    if (run.exec != NULL) {
        (void)xtc_exec_fini(run.exec);
    }
    if (!main_stop_watching(&run)) {
        return 128 + run.signo;
    }
    return rc != XTC_OK ? rc : run.result;
}
