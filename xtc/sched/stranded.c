/*
 * An executor's `unrun_since_ns` is the time at which a waiting thread first found that it had work
 * but was not running. It is 0 until then, and each run resets it to 0. After a report it is
 * STRANDED_REPORTED, which prevents a second one.
 */
#include "xtc/sched/stranded.h"

#include "platforms/os/futex.h"
#include "xtc/base/background.h"
#include "xtc/base/error.h"
#include "xtc/base/report.h"
#include "xtc/sched/registry.h"

/* The interval between a thread's checks starts at the minimum, and doubles up to the maximum. */
#define STRANDED_INTERVAL_MIN_NS (100 * XTC_MS)
#define STRANDED_INTERVAL_MAX_NS (3200 * XTC_MS)

#define STRANDED_REPORT_NS (2 * XTC_SEC)
#define STRANDED_REPORTED XTC_NEVER

/*
 * Reports any executor that has had work for a long time without being run. Returns whether any
 * executor is running or finishing.
 */
static bool stranded_check_loops(int64_t now_ns) {
    bool is_any_running = false;
    bool reports = false;

    xtc__registry_lock();
    for (struct xtc_loop *loop = NULL; (loop = xtc__registry_next(loop)) != NULL;) {
        struct xtc_exec *exec = loop->exec;
        int64_t since_ns = XTC_PEEK(&exec->unrun_since_ns);

        loop = &exec->loops[exec->n_loops - 1];
        if (XTC_PEEK(&exec->status) != XTC__EXEC_READY) {
            is_any_running = true;
        } else if (XTC_PEEK(&exec->n_keep_alives) == 0) {
            XTC_POKE(&exec->unrun_since_ns, 0);
        } else if (since_ns == 0) {
            XTC_POKE(&exec->unrun_since_ns, now_ns);
        } else if (now_ns - since_ns >= STRANDED_REPORT_NS) {
            XTC_POKE(&exec->unrun_since_ns, STRANDED_REPORTED);
            reports = true;
        }
    }
    xtc__registry_unlock();
    if (reports) {
        xtc__report("a thread is waiting without a time limit, and nobody is running a loop that "
                    "has work; see xtc_loop_run() and xtc_exec_run()");
    }
    return is_any_running;
}

bool xtc__thread_may_be_stranded(void) {
    return xtc__this_sim() == NULL;
}

bool xtc__thread_is_stranded(void) {
    return !stranded_check_loops(xtc__real_seam.clock_mono()) && xtc__is_only_thread_of_program();
}

int xtc__wait_unless_stranded(uint32_t *granted) {
    int64_t interval_ns = STRANDED_INTERVAL_MIN_NS;
    int64_t check_ns = xtc__real_seam.clock_mono() + interval_ns;

    while (XTC_LOAD(granted, ACQUIRE) == 0) {
        int64_t now_ns;

        xtc__futex_wait(granted, 0, check_ns);
        if (XTC_LOAD(granted, ACQUIRE) != 0 || (now_ns = xtc__real_seam.clock_mono()) < check_ns) {
            continue;
        }
        if (xtc__thread_is_stranded() && XTC_LOAD(granted, ACQUIRE) == 0) {
            return XTC_E_DEADLK;
        }
        interval_ns = interval_ns < STRANDED_INTERVAL_MAX_NS ? 2 * interval_ns : interval_ns;
        check_ns = now_ns + interval_ns;
    }
    return XTC_OK;
}

int xtc__fail_stranded(const char *call) {
    return xtc__fail(XTC_E_DEADLK, call,
                     "the wait could never end: no loop is running, and the program has no other "
                     "thread; call xtc_loop_run() first, or wait in a process");
}
