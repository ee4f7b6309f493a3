/*
 * A signal would interrupt a thread that is blocked in sleep() or poll(), and so change the
 * behaviour of the program. The registers of a blocked thread are therefore read from the kernel.
 * Any other thread is signalled by a timer on its CPU clock, which expires only while it computes.
 *
 * `sample.state` goes from WANTED to FILLING when the handler starts, and then to DONE. If the
 * requester times out first, it goes from WANTED to IDLE. The requester holds the thread list's
 * lock throughout, which keeps the thread from exiting and the profiler from changing the handler.
 */
#include "inspect/backtrace/thread.h"

#include <errno.h>

#include "inspect/prof/cpu.h"
#include "platforms/os/futex.h"
#include "platforms/os/os.h"
#include "xtc/base/check.h"
#include "xtc/mem/stack.h"
#include "xtc/sched/record/observe.h"
#include "xtc/sched/record/thread_list.h"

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
        (void)sigaction(signo, &sample.earlier, NULL);
    } else {
        xtc__signal_restore(signo, sample_handle, &sample.earlier);
    }
    return is_sampled;
}

/*
 * Copies the stack of a thread that is blocked at `pc` and `sp`. Returns false unless the thread is
 * still blocked there afterwards, in the same turn.
 */
static bool sample_blocked(const struct xtc_loop *loop, int thread_id, uintptr_t pc, uintptr_t sp) {
    uint64_t turn = XTC_PEEK(&loop->tasks_run);
    uintptr_t pc_after, sp_after;

    sample.capture->at = (struct xtc__interrupted){.pc = pc - 1, .sp = sp};
    xtc__stack_pool_freeze();
    sample_fill(XTC_PEEK(&loop->current));
    xtc__stack_pool_thaw();
    return xtc__os_thread_is_blocked_at(thread_id, &pc_after, &sp_after) && pc_after == pc &&
           sp_after == sp && XTC_PEEK(&loop->tasks_run) == turn;
}

int xtc__capture_thread(const struct xtc_loop *loop, int signo, struct xtc__capture *capture) {
    struct xtc__list *threads = xtc__thread_list_lock();
    int thread_id = XTC_PEEK(&xtc__record_of(loop)->thread_id);
    int rc = XTC_E_NOTFOUND;

    XTC_LIST_EACH(node, threads) {
        const struct xtc__listed_thread *listed =
            XTC_CONTAINER_OF(node, struct xtc__listed_thread, link);
        uintptr_t pc, sp;

        if (listed->id == thread_id) {
            sample.capture = capture;
            xtc__os_thread_stack(listed->thread, &sample.stack_bottom, &sample.stack_top);
            rc = (xtc__os_thread_is_blocked_at(thread_id, &pc, &sp)
                      ? sample_blocked(loop, thread_id, pc, sp)
                      : sample_by_signal(listed, signo))
                     ? XTC_OK
                     : XTC_E_AGAIN;
        }
    }
    xtc__thread_list_unlock();
    return rc;
}
