/*
 * Each thread has a timer on its own CPU clock. The timer's signal handler puts a capture into the
 * thread's circular buffer. The handler takes no lock, and it runs on the signal stack, so a
 * fiber's stack needs no room for it.
 *
 * The handler sets `is_sampling` and then reads `sampler`. cpu_detach() clears `sampler` and then
 * waits until `is_sampling` is clear. All four accesses are sequentially consistent. So once
 * cpu_detach() has returned, no handler is using the sampler, and the next drain can free it.
 */
#include "inspect/prof/cpu.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "platforms/os/os.h"
#include "xtc/base/check.h"
#include "xtc/base/report.h"
#include "xtc/base/text.h"
#include "xtc/sched/fiber.h"
#include "xtc/sched/record/thread_list.h"

enum { CPU_BUFFER_BYTES = 32 * XTC__CAPTURE_BYTES_MAX };

struct xtc__sampler {
    struct xtc__sampler *next; /* in `cpu.samplers`, or in the list that a drain has taken */
    bool is_detached;          /* atomic */
    int timer;
    int64_t period_ns;
    uintptr_t stack_bottom, stack_top;
    uint64_t n_lost; /* atomic: samples that could not be recorded */
    /*
     * The total bytes written and read, both atomic. A capture never wraps: if the largest one
     * would not fit before the end of the buffer, both sides skip to its start.
     */
    uint64_t written, read;
    _Alignas(struct xtc__capture) char buffer[CPU_BUFFER_BYTES];
};

/* These fields are changed only under the thread list's lock. */
static struct {
    int64_t period_ns;
    uint64_t random_state;
    struct sigaction earlier;
    struct xtc__sampler *samplers;
    int n_missed; /* threads that were listed later, and got no timer */
} cpu;

static uint64_t cpu_next_capture(uint64_t position) {
    uint64_t left = CPU_BUFFER_BYTES - position % CPU_BUFFER_BYTES;

    return left < XTC__CAPTURE_BYTES_MAX ? position + left : position;
}

static struct xtc__capture *cpu_capture_at(struct xtc__sampler *sampler, uint64_t position) {
    return (struct xtc__capture *)(void *)(sampler->buffer + position % CPU_BUFFER_BYTES);
}

static void cpu_name_thread(struct xtc__capture *capture, const struct xtc__thread *thread) {
    capture->is_in_span = false;
    if (thread->loop != NULL) {
        xtc__capture_loop_thread(capture, xtc__this_listed_thread()->id, thread->loop);
        return;
    }
    capture->who = XTC__WHO_THREAD | (uint64_t)xtc__this_listed_thread()->id;
    capture->name[0] = '\0';
    xtc__text_add(capture->name, sizeof capture->name,
                  thread->is_of_pool ? "xtc-blocking" : "thread");
}

static void cpu_capture(struct xtc__capture *capture, const struct xtc__sampler *sampler) {
    const struct xtc__thread *thread = xtc__this_thread();

    if (xtc__capture_running(capture, thread->task, sampler->stack_bottom, sampler->stack_top)) {
        xtc__capture_task(capture, thread->task);
    } else {
        cpu_name_thread(capture, thread);
    }
}

static void cpu_sample(struct xtc__sampler *sampler, uint32_t n_periods, const void *context) {
    uint64_t start = cpu_next_capture(XTC_LOAD(&sampler->written, RELAXED));
    struct xtc__capture *capture = cpu_capture_at(sampler, start);

    if (start + XTC__CAPTURE_BYTES_MAX - XTC_LOAD(&sampler->read, ACQUIRE) > CPU_BUFFER_BYTES) {
        (void)XTC_FETCH_ADD(&sampler->n_lost, n_periods, RELAXED);
        return;
    }
    capture->n_copies = n_periods;
    capture->time_ns = xtc__real_seam.clock_mono();
    capture->period_ns = sampler->period_ns;
    capture->cpu = xtc__os_current_cpu();
    capture->leaf = 0;
    capture->at = xtc__interrupt_read(context);
    cpu_capture(capture, sampler);
    XTC_STORE(&sampler->written, start + capture->bytes, RELEASE);
}

static void cpu_handle(int signo, siginfo_t *info, void *context) {
    struct xtc__listed_thread *listed = xtc__this_listed_thread();
    int saved_errno = errno;

    if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &cpu) {
        xtc__interrupt_pass_on(&cpu.earlier, signo, info, context);
    } else if (listed != NULL) {
        /*
         * A CPU timer fires at most once in each kernel tick, so one signal may cover several
         * periods.
         */
        uint32_t n_periods = 1 + xtc__interrupt_overruns(info);
        struct xtc__sampler *sampler;

        XTC_STORE(&listed->is_sampling, true, SEQ_CST);
        sampler = XTC_LOAD(&listed->sampler, SEQ_CST);
        if (sampler != NULL && XTC_LOAD(&listed->is_unblocking, RELAXED)) {
            /*
             * The signal has been pending while it was blocked, so these periods were spent
             * somewhere else.
             */
            (void)XTC_FETCH_ADD(&sampler->n_lost, n_periods, RELAXED);
        } else if (sampler != NULL) {
            cpu_sample(sampler, n_periods, context);
        }
        XTC_STORE(&listed->is_sampling, false, RELEASE);
    }
    errno = saved_errno;
}

/*
 * Gives a thread a sampler, and starts its timer. Returns 0 or an errno. The caller holds the
 * thread list's lock.
 */
static int cpu_attach(struct xtc__listed_thread *listed) {
    struct xtc__sampler *sampler = malloc(sizeof *sampler);
    int errnum = sampler == NULL
                     ? ENOMEM
                     : xtc__interrupt_cpu_timer_make(listed->thread, listed->id,
                                                     xtc__profiler_signo, &cpu, &sampler->timer);

    if (errnum != 0) {
        free(sampler);
        return errnum;
    }
    sampler->is_detached = false;
    sampler->period_ns = cpu.period_ns;
    sampler->n_lost = sampler->written = sampler->read = 0;
    xtc__os_thread_stack(listed->thread, &sampler->stack_bottom, &sampler->stack_top);
    sampler->next = cpu.samplers;
    cpu.samplers = sampler;
    XTC_STORE(&listed->sampler, sampler, SEQ_CST);
    /*
     * The first period has a random length, so that threads that run for less than one period get
     * their fair share of samples.
     */
    xtc__interrupt_timer_start(sampler->timer,
                               1 + xtc__real_seam.random(&cpu.random_state) % cpu.period_ns,
                               cpu.period_ns);
    return 0;
}

/* Stops sampling a thread. The caller holds the thread list's lock. */
static void cpu_detach(struct xtc__listed_thread *listed) {
    struct xtc__sampler *sampler = XTC_SWAP(&listed->sampler, NULL, SEQ_CST);

    if (sampler != NULL) {
        xtc__interrupt_timer_free(sampler->timer);
        for (unsigned attempt = 0; XTC_LOAD(&listed->is_sampling, SEQ_CST);) {
            xtc__real_seam.relax(attempt++);
        }
        XTC_STORE(&sampler->is_detached, true, RELEASE);
    }
}

/* The thread list calls this, under its lock, when it adds or removes a thread. */
static void cpu_threads_changed(struct xtc__listed_thread *listed, bool is_added) {
    if (!is_added) {
        cpu_detach(listed);
    } else if (xtc__profiler_signo != 0 && cpu_attach(listed) != 0) {
        cpu.n_missed++;
    }
}

/*
 * Each listed thread calls this from time to time, since only a thread itself can change its signal
 * mask. It unblocks the profiler's signal, and blocks it again when the profile is over.
 */
static void cpu_poll(struct xtc__listed_thread *listed) {
    int signo = XTC_LOAD(&xtc__profiler_signo, RELAXED);

    if (signo != listed->checked_signo) {
        if (listed->was_blocked) {
            (void)xtc__interrupt_block(listed->checked_signo, true);
        }
        listed->checked_signo = signo;
        XTC_STORE(&listed->is_unblocking, true, RELAXED);
        listed->was_blocked = signo != 0 && xtc__interrupt_block(signo, false);
        XTC_STORE(&listed->is_unblocking, false, RELAXED);
    }
}

int xtc__cpu_start(const char *call, int signo, int64_t period_ns) {
    struct xtc__list *threads = xtc__thread_list_lock();
    int errnum = 0;

    xtc__signal_install(signo, cpu_handle, &cpu.earlier);
    cpu.period_ns = period_ns;
    XTC_STORE(&xtc__profiler_signo, signo, RELAXED);
    xtc__profiler_calls.thread_changed = cpu_threads_changed;
    XTC_POKE(&xtc__profiler_calls.poll, cpu_poll);
    XTC_LIST_EACH(node, threads) {
        errnum = errnum != 0 ? errnum
                             : cpu_attach(XTC_CONTAINER_OF(node, struct xtc__listed_thread, link));
    }
    xtc__thread_list_unlock();
    if (errnum != 0) {
        xtc__cpu_stop();
        xtc__cpu_drain(NULL);
        return xtc__fail_now(XTC_E_RESOURCE, errnum, call,
                             "cannot make a CPU timer for each thread (see ulimit -i)");
    }
    xtc__profiler_poll();
    return XTC_OK;
}

void xtc__signal_install(int signo, void (*ours)(int, siginfo_t *, void *),
                         struct sigaction *earlier) {
    struct sigaction action = {.sa_sigaction = ours,
                               .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};

    /* All signals are blocked, as a preemption tick must not switch fibers on the signal stack. */
    (void)sigfillset(&action.sa_mask);
    (void)sigaction(signo, NULL, earlier);
    (void)sigaction(signo, &action, NULL);
}

/*
 * Acts as the default action does, except on a timer's signal. A handler that replaces this one may
 * pass signals on to it, and those are dropped too.
 */
static void cpu_stand_in_for_default(int signo, siginfo_t *info, void *context) {
    struct sigaction now;

    (void)context;
    if (info->si_code != SI_TIMER && sigaction(signo, NULL, &now) == 0 &&
        now.sa_sigaction == cpu_stand_in_for_default) {
        (void)signal(signo, SIG_DFL);
        (void)raise(signo);
    }
}

/*
 * Ignoring the signal for a moment discards any that are pending. But another thread may have taken
 * one off its queue already, and look up the action much later: under a debugger, or if its CPU is
 * virtual. The default action would then kill the program, so that is never restored.
 */
void xtc__signal_restore(int signo, void (*ours)(int, siginfo_t *, void *),
                         const struct sigaction *earlier) {
    struct sigaction now;

    if (sigaction(signo, NULL, &now) != 0 || now.sa_sigaction != ours) {
        return;
    }
    (void)sigaction(signo, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    if (earlier->sa_handler == SIG_DFL) {
        xtc__signal_install(signo, cpu_stand_in_for_default, &now);
    } else {
        (void)sigaction(signo, earlier, NULL);
    }
}

static void cpu_uninstall(void) {
    if (xtc__profiler_signo != 0) {
        xtc__signal_restore(xtc__profiler_signo, cpu_handle, &cpu.earlier);
    }
    XTC_STORE(&xtc__profiler_signo, 0, RELAXED);
}

void xtc__cpu_stop(void) {
    struct xtc__list *threads = xtc__thread_list_lock();
    int n_missed = cpu.n_missed;

    XTC_LIST_EACH(node, threads) {
        cpu_detach(XTC_CONTAINER_OF(node, struct xtc__listed_thread, link));
    }
    cpu_uninstall();
    cpu.n_missed = 0;
    xtc__thread_list_unlock();
    if (n_missed != 0) {
        xtc__report("the profile leaves out %d threads, which got no timer; see ulimit -i",
                    n_missed);
    }
}

void xtc__cpu_forget(void) {
    cpu_uninstall();
    cpu.samplers = NULL;
    cpu.n_missed = 0;
}

static void cpu_drain_buffer(struct xtc__sampler *sampler, struct xtc__output *output) {
    uint64_t written = XTC_LOAD(&sampler->written, ACQUIRE);

    for (uint64_t position = XTC_LOAD(&sampler->read, RELAXED); position != written;) {
        const struct xtc__capture *capture;

        position = cpu_next_capture(position);
        capture = cpu_capture_at(sampler, position);
        XTC_ASSERT(capture->bytes <= XTC__CAPTURE_BYTES_MAX &&
                   position + capture->bytes <= written);
        xtc__output_add(output, capture);
        position += capture->bytes;
        XTC_STORE(&sampler->read, position, RELEASE);
    }
    xtc__output_add_lost(output, XTC_SWAP(&sampler->n_lost, 0, RELAXED));
}

/*
 * The thread list's lock is released while the captures are written, or a slow disk would keep
 * threads from starting. Meanwhile the samplers are on a private list.
 */
void xtc__cpu_drain(struct xtc__output *output) {
    struct xtc__sampler *taken, **end = &taken;

    (void)xtc__thread_list_lock();
    taken = cpu.samplers;
    cpu.samplers = NULL;
    xtc__thread_list_unlock();
    while (*end != NULL) {
        struct xtc__sampler *sampler = *end;
        bool is_last_drain = XTC_LOAD(&sampler->is_detached, ACQUIRE);

        if (output != NULL) {
            cpu_drain_buffer(sampler, output);
        }
        if (is_last_drain) {
            *end = sampler->next;
            free(sampler);
        } else {
            end = &sampler->next;
        }
    }
    (void)xtc__thread_list_lock();
    *end = cpu.samplers;
    cpu.samplers = taken;
    xtc__thread_list_unlock();
}
