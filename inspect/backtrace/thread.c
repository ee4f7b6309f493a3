/*
 * A signal would end the sleep() or the poll() of a thread that is blocked, and so change the
 * program that is being looked at. Such a thread's registers are read from the kernel instead. The
 * signal comes from a timer on the thread's CPU clock, which runs out only while it computes.
 *
 * The request goes WANTED, FILLING (by the handler), DONE; or from WANTED back to IDLE. The crew's
 * lock is held throughout, which keeps the thread alive and the profiler from changing its handler.
 */
#include "inspect/backtrace/thread.h"

#include <errno.h>

#include "inspect/prof/cpu.h"
#include "platforms/os/futex.h"
#include "platforms/os/os.h"
#include "xtc/mem/stack_pool.h"
#include "xtc/sched/record/observe.h"
#include "xtc/sched/record/thread_list.h"

/* CPU timers are looked at on the kernel's tick, which may be as slow as 100 Hz. */
enum { SAMPLE_WAIT_NS = 25000000 };

enum { SAMPLE_IDLE, SAMPLE_WANTED, SAMPLE_FILLING, SAMPLE_DONE };

static struct {
    uint32_t state; /* atomic; it guards the next three */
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

static bool sample_by_signal(const struct xtc__listed_thread *member, int signo) {
    bool is_sampled;
    int timer;

    if (xtc__interrupt_cpu_timer_make(member->thread, member->id, signo, &sample, &timer) != 0) {
        return false;
    }
    xtc__signal_install(signo, sample_handle, &sample.earlier);
    XTC_STORE(&sample.state, SAMPLE_WANTED, RELEASE);
    /* Long enough not to have run out as it is set, which would signal at once. */
    xtc__interrupt_timer_start(timer, XTC_MS, 0);
    is_sampled = sample_await();
    xtc__interrupt_timer_free(timer);
    if (is_sampled) { /* so none of ours is pending, and the program's own are kept */
        (void)sigaction(signo, &sample.earlier, NULL);
    } else {
        xtc__signal_restore(signo, sample_handle, &sample.earlier);
    }
    return is_sampled;
}

/* The copy counts if the thread is in the same place, in the same turn, before and after it. */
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
    struct xtc__list *members = xtc__thread_list_lock();
    int thread_id = XTC_PEEK(&xtc__record_of(loop)->thread_id);
    int rc = XTC_E_NOTFOUND;

    XTC_LIST_EACH(node, members) {
        const struct xtc__listed_thread *member =
            XTC_CONTAINER_OF(node, struct xtc__listed_thread, link);
        uintptr_t pc, sp;

        if (member->id == thread_id) {
            sample.capture = capture;
            xtc__os_thread_stack(member->thread, &sample.stack_bottom, &sample.stack_top);
            rc = (xtc__os_thread_is_blocked_at(thread_id, &pc, &sp)
                      ? sample_blocked(loop, thread_id, pc, sp)
                      : sample_by_signal(member, signo))
                     ? XTC_OK
                     : XTC_E_AGAIN;
        }
    }
    xtc__thread_list_unlock();
    return rc;
}
