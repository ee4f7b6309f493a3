#include "xtc/sim/sweep.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "platforms/cpu/sanitizer.h"
#include "platforms/os/interrupt.h"
#include "xtc/base/error.h"
#include "xtc/base/fork.h"
#include "xtc/base/report.h"
#include "xtc/base/setting.h"
#include "xtc/base/spinlock.h"
#include "xtc/base/text.h"
#include "xtc/sim/life.h"

enum { SWEEP_LINE_BYTES = 160, SWEEP_N_SIGNALS = 5 };

static const int sweep_signals[SWEEP_N_SIGNALS] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};

/* While any sweep is running, fatal signals are handled so that the seed can be reported. */
static struct {
    xtc__spinlock_t lock; /* protects the other fields */
    int count;            /* sweeps that are running, on all threads */
    bool has_exit_hook;
    /*
     * Whether our handler is installed, or lies beneath a later one that passes signals on to it.
     */
    bool is_in_chain[SWEEP_N_SIGNALS];
    struct sigaction earlier[SWEEP_N_SIGNALS];
} sweeps;

static void sweep_line(char *line, uint64_t seed, const char *fate) {
    line[0] = '\0';
    xtc__text_add(line, SWEEP_LINE_BYTES, "seed ");
    xtc__text_add_number(line, SWEEP_LINE_BYTES, seed);
    xtc__text_add(line, SWEEP_LINE_BYTES, fate);
    xtc__text_add(line, SWEEP_LINE_BYTES, "; replay it with XTC_SIM_SEED=");
    xtc__text_add_number(line, SWEEP_LINE_BYTES, seed);
}

XTC_TLS_DEFINE(struct xtc__sim_sweep *, xtc__sim_running_test)

/* Says which seed was running, as the program dies or exits. It is safe in a signal handler. */
static void sweep_report_seed(void) {
    const struct xtc__sim_sweep *test = *xtc__sim_running_test();
    char line[SWEEP_LINE_BYTES];

    if (test != NULL) {
        *xtc__sim_running_test() = NULL;
        sweep_line(line, test->seed, " ended the program");
        xtc__report_to_stderr(line);
    }
}

static void sweep_handle(int signo, siginfo_t *info, void *context) {
    int at = 0;

    while (sweep_signals[at] != signo) {
        at++;
    }
    sweep_report_seed();
    xtc__interrupt_pass_on_fatal(&sweeps.earlier[at], signo, info, context);
}

static void sweep_fork(enum xtc__fork_phase phase) {
    if (phase == XTC__FORK_PREPARE) {
        xtc__spin_lock(&sweeps.lock, XTC__RANK_LEAF);
    } else {
        xtc__spin_unlock(&sweeps.lock, XTC__RANK_LEAF);
    }
}

/*
 * Installs our handler for one signal while any sweep runs, and restores the earlier handler when
 * none does. If the program has installed another on top of ours, both stay. The caller holds
 * `sweeps.lock`.
 */
static void sweep_update_handler(int at) {
    struct sigaction ours = {.sa_sigaction = sweep_handle, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    struct sigaction now;

    (void)sigaction(sweep_signals[at], NULL, &now);
    if (sweeps.count == 0 && now.sa_sigaction == sweep_handle) {
        sweeps.is_in_chain[at] = sigaction(sweep_signals[at], &sweeps.earlier[at], NULL) != 0;
    } else if (sweeps.count != 0 && (!sweeps.is_in_chain[at] || now.sa_handler == SIG_DFL)) {
        sweeps.is_in_chain[at] = sigaction(sweep_signals[at], &ours, &sweeps.earlier[at]) == 0;
    }
}

static void sweep_count(int change) {
    xtc__fork_register(XTC__FORK_SWEEPS, sweep_fork);
    xtc__spin_lock(&sweeps.lock, XTC__RANK_LEAF);
    sweeps.count += change;
    for (int at = 0; at < SWEEP_N_SIGNALS; at++) {
        sweep_update_handler(at);
    }
    if (!sweeps.has_exit_hook) {
        sweeps.has_exit_hook = atexit(sweep_report_seed) == 0;
        xtc__san_on_death(sweep_report_seed);
    }
    xtc__spin_unlock(&sweeps.lock, XTC__RANK_LEAF);
}

int xtc__sim_call_test(const char *call, struct xtc__sim_sweep test, xtc_sim_test_fn fn, void *user,
                       int *result) {
    struct xtc__sim_sweep *kept;
    struct xtc__sim *sim;

    if (xtc__sim_here() != NULL) {
        return xtc__fail(XTC_E_INVAL, call, "the caller is inside a simulation");
    }
    test.outer = *xtc__sim_running_test();
    kept = xtc__sim_alloc(sizeof *kept);
    *kept = test;
    *xtc__sim_running_test() = kept;
    *result = fn(test.seed, user);
    *xtc__sim_running_test() = test.outer;
    free(kept);
    if ((sim = xtc__sim_here()) == NULL) {
        return XTC_OK;
    }
    /*
     * The simulation stays open: finishing it would run exit hooks that may use the stack of `fn`.
     */
    xtc__sim_leave(sim);
    (void)xtc__fail_with(XTC_E_INVAL, call,
                         "with seed %" PRIu64 ", the test did not call xtc_exec_fini(), so its "
                         "simulation stays open, as one of at most %" PRIu64,
                         test.seed, XTC_SIM_OPEN_MAX);
    if (*result != 0) {
        xtc__report_always("%s", xtc_last_error());
    }
    return *result != 0 ? XTC_OK : XTC_E_INVAL;
}

/*
 * Applies XTC_SIM_SEED or XTC_SIM_SEEDS. The number is tried first, because 0 is a valid seed here,
 * although it means "off" in the library's other variables.
 */
static int sweep_read_environment(const char *call, uint64_t *first, uint64_t *count) {
    struct xtc__setting one = xtc__setting_read("XTC_SIM_SEED");
    struct xtc__setting range = xtc__setting_read("XTC_SIM_SEEDS");
    uint64_t last = 0;

    if (xtc__setting_number(one, first)) {
        *count = 1;
    } else if (!xtc__setting_is_off(one)) {
        return xtc__fail_now(XTC_E_INVAL, 0, call, "XTC_SIM_SEED is \"%.*s\", not a number",
                             one.length, one.text);
    } else if (xtc__setting_range(range, first, &last) && last >= *first) {
        *count = last - *first + (last - *first != UINT64_MAX);
    } else if (!xtc__setting_is_off(range)) {
        return xtc__fail_now(XTC_E_INVAL, 0, call,
                             "XTC_SIM_SEEDS is \"%.*s\", not a range such as 1-1000", range.length,
                             range.text);
    }
    return XTC_OK;
}

int xtc_sim_sweep(uint64_t first, uint64_t count, xtc_sim_test_fn fn, void *user,
                  uint64_t *failed_seed) {
    struct xtc__sim_sweep test = {0};
    char line[SWEEP_LINE_BYTES];
    int result = 0;
    int rc = fn != NULL ? sweep_read_environment(__func__, &first, &count)
                        : xtc__fail(XTC_E_INVAL, __func__, "the function is NULL");

    if (rc != XTC_OK) {
        return rc;
    }
    sweep_count(1);
    for (uint64_t i = 0; i < count && rc == XTC_OK && result == 0; i++) {
        test.seed = first + i;
        rc = xtc__sim_call_test(__func__, test, fn, user, &result);
    }
    sweep_count(-1);
    if (result == 0) {
        return rc;
    }
    if (failed_seed != NULL) {
        *failed_seed = test.seed;
    }
    sweep_line(line, test.seed, " failed");
    xtc__report_always("%s", line);
    return xtc__fail_now(XTC_E_ABORTED, 0, __func__, "%s", line);
}
