/*
 * An executor's `unrun_since_ns` is when a waiting thread first found it with work and not running.
 * It is 0 before that, and again from each run on; STRANDED_REPORTED keeps it from a second report.
 */
#include "xtc/sched/stranded.h"

#include "platforms/os/futex.h"
#include "xtc/base/background.h"
#include "xtc/base/error.h"
#include "xtc/base/report.h"
#include "xtc/sched/registry.h"

/* The time between a thread's looks doubles from the first of these to the second. */
#define STRANDED_FIRST_LOOK_NS (100 * XTC_MS)
#define STRANDED_LAST_LOOK_NS (3200 * XTC_MS)

#define STRANDED_REPORT_NS (2 * XTC_SEC)
#define STRANDED_REPORTED XTC_NEVER

/* Reports a loop that has been left unrun for long. Returns whether any other is running. */
static bool stranded_look_at_loops(int64_t now_ns) {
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
    return !stranded_look_at_loops(xtc__real_seam.clock_mono()) && xtc__is_only_thread_of_program();
}

int xtc__wait_unless_stranded(uint32_t *granted) {
    int64_t interval_ns = STRANDED_FIRST_LOOK_NS;
    int64_t look_ns = xtc__real_seam.clock_mono() + interval_ns;

    while (XTC_LOAD(granted, ACQUIRE) == 0) {
        int64_t now_ns;

        xtc__futex_wait(granted, 0, look_ns);
        if (XTC_LOAD(granted, ACQUIRE) != 0 || (now_ns = xtc__real_seam.clock_mono()) < look_ns) {
            continue;
        }
        if (xtc__thread_is_stranded() && XTC_LOAD(granted, ACQUIRE) == 0) {
            return XTC_E_DEADLK;
        }
        interval_ns = interval_ns < STRANDED_LAST_LOOK_NS ? 2 * interval_ns : interval_ns;
        look_ns = now_ns + interval_ns;
    }
    return XTC_OK;
}

int xtc__fail_stranded(const char *call) {
    return xtc__fail(XTC_E_DEADLK, call,
                     "the wait could never end: no loop is running, and the program has no other "
                     "thread; call xtc_loop_run() first, or wait in a process");
}
