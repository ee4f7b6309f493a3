/*
 * A blocked thread gets no signal (inspect/prof/blocked.h). Any other is signalled by a timer on
 * its CPU clock, which expires only while it computes.
 *
 * `sample.state` goes from WANTED to FILLING when the handler starts, and then to DONE. If the
 * requester times out first, it goes from WANTED to IDLE. The requester holds the thread list's
 * lock throughout, which keeps the thread from exiting and the profiler from changing the handler.
 */
#include "inspect/backtrace/thread.h"

#include <errno.h>

#include "inspect/prof/blocked.h"
#include "inspect/prof/cpu.h"
#include "platforms/os/futex.h"
#include "platforms/os/usage.h"
#include "xtc/base/check.h"
#include "xtc/sched/record/observe.h"

/* The kernel checks CPU timers only at its tick, which may be as slow as 100 Hz. */
enum { SAMPLE_WAIT_NS = 25000000 };

enum { SAMPLE_IDLE, SAMPLE_WANTED, SAMPLE_FILLING, SAMPLE_DONE };

static struct {
    /*
     * This is atomic. While it is WANTED or FILLING, `capture` and the stack's bounds are the
     * handler's.
     */
    uint32_t state;
    struct xtc__capture *capture;
    uintptr_t stack_bottom, stack_top;
    struct sigaction earlier;
} sample;

__attribute__((no_sanitize("thread"))) static void sample_fill(const struct xtc__task *task) {
    bool is_of_task =
        xtc__capture_running(sample.capture, task, sample.stack_bottom, sample.stack_top);

    sample.capture->who = is_of_task ? XTC_PEEK(&task->id) : 0;
}

static void sample_handle(int signo, siginfo_t *info, void *context) {
    uint32_t expected = SAMPLE_WANTED;
    int saved_errno = errno;

    if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &sample) {
        xtc__interrupt_pass_on(&sample.earlier, signo, info, context);
    } else if (XTC_CAS(&sample.state, &expected, SAMPLE_FILLING, ACQUIRE)) {
        sample.capture->at = xtc__interrupt_read(context);
        sample_fill(xtc__current());
        XTC_STORE(&sample.state, SAMPLE_DONE, RELEASE);
        xtc__futex_wake(&sample.state);
    }
    errno = saved_errno;
}

static bool sample_await(void) {
    int64_t deadline_ns = xtc__real_seam.clock_mono() + SAMPLE_WAIT_NS;

    for (uint32_t state; (state = XTC_LOAD(&sample.state, ACQUIRE)) != SAMPLE_DONE;) {
        if (state == SAMPLE_WANTED && xtc__real_seam.clock_mono() >= deadline_ns &&
            XTC_CAS(&sample.state, &state, SAMPLE_IDLE, RELAXED)) {
            return false;
        }
        xtc__futex_wait(&sample.state, state, state == SAMPLE_WANTED ? deadline_ns : XTC_NEVER);
    }
    return true;
}

/* A handler that the program has installed meanwhile stays. */
static void sample_uninstall(int signo) {
    struct sigaction current;

    if (sigaction(signo, NULL, &current) == 0 && current.sa_sigaction == sample_handle) {
        (void)sigaction(signo, &sample.earlier, NULL);
    }
}

static bool sample_by_signal(const struct xtc__listed_thread *listed, int signo) {
    bool is_sampled;
    int timer;

    XTC_ASSERT(XTC_PEEK(&sample.state) == SAMPLE_IDLE || XTC_PEEK(&sample.state) == SAMPLE_DONE);
    if (xtc__interrupt_cpu_timer_make(listed->thread, listed->id, signo, &sample, &timer) != 0) {
        return false;
    }
    xtc__signal_install(signo, sample_handle, &sample.earlier);
    XTC_STORE(&sample.state, SAMPLE_WANTED, RELEASE);
    /* A very short timer could expire while it is being set, and signal a blocked thread. */
    xtc__interrupt_timer_start(timer, XTC_MS, 0);
    is_sampled = sample_await();
    xtc__interrupt_timer_free(timer);
    /*
     * If the timer's signal has arrived, none of ours is pending. Then there is no need for
     * xtc__signal_restore(), which would also discard the program's own pending signals.
     */
    if (is_sampled) {
        sample_uninstall(signo);
    } else {
        xtc__signal_restore(signo, sample_handle, &sample.earlier);
    }
    return is_sampled;
}

int xtc__capture_thread(const struct xtc_loop *loop, int signo, struct xtc__capture *capture) {
    const struct xtc__listed_thread *listed;
    bool is_captured = false;

    (void)xtc__thread_list_lock();
    listed = xtc__listed_thread_find(XTC_PEEK(&xtc__record_of(loop)->thread_id));
    if (listed != NULL) {
        struct xtc__blocked blocked;

        sample.capture = capture;
        sample.stack_bottom = listed->stack_bottom;
        sample.stack_top = listed->stack_top;
        is_captured = signo == 0 || xtc__os_thread_is_blocked(listed->id, &blocked)
                          ? xtc__blocked_capture(loop, listed, capture)
                          : sample_by_signal(listed, signo);
    }
    xtc__thread_list_unlock();
    return is_captured ? XTC_OK : listed != NULL ? XTC_E_AGAIN : XTC_E_NOTFOUND;
}
