/*
 * Takes the stack of a task or a loop, for xtc_proc_stack() and xtc_loop_stack().
 *
 * The method depends on whether the task is parked, queued or running. Only a parked task can be
 * kept still, by locking its state word. The other methods check afterwards that their copy is
 * good, and the caller tries again until one succeeds.
 */
#include "inspect/backtrace/backtrace.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/backtrace/thread.h"
#include "inspect/prof/parked.h"
#include "inspect/prof/prof.h"
#include "inspect/prof/unwind.h"
#include "platforms/cpu/cpu.h"
#include "platforms/os/cancel.h"
#include "platforms/os/os.h"
#include "platforms/unwind/modules.h"
#include "xtc/base/fork.h"
#include "xtc/mem/stack.h"
#include "xtc/proc/proc.h"
#include "xtc/sched/record/thread_list.h"
#include "xtc/sched/registry.h"

#define BACKTRACE_TIMEOUT_NS (500 * XTC_MS)

/*
 * A running task's thread is sampled only at every this many attempts. Most turns are over by then,
 * which spares the thread a signal.
 */
enum { BACKTRACE_QUICK_TRIES = 64 };

_Static_assert(XTC_STACK_FRAMES_MAX == XTC__CAPTURE_FRAMES_MAX, "a chain fits the public limit");

/* Working memory. It is too large for a fiber's stack, so the first call allocates it. */
struct backtrace_workspace {
    uint64_t modules_version;
    struct xtc__unwind_cache rules;
    uint64_t chain[XTC__CAPTURE_FRAMES_MAX];
    _Alignas(struct xtc__capture) char captures[2][XTC__CAPTURE_BYTES_MAX];
};

/* Protects `backtrace_workspace`, its contents, and `backtrace_signo`. */
static pthread_mutex_t backtrace_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct backtrace_workspace *backtrace_workspace;
static int backtrace_signo = SIGPROF;

static void backtrace_fork(enum xtc__fork_phase phase) {
    (void)(phase == XTC__FORK_PREPARE ? pthread_mutex_lock
                                      : pthread_mutex_unlock)(&backtrace_mutex);
}

/*
 * The first use of a module registers its fork handler, which waits for any fork in progress. That
 * fork may be waiting for our mutex, so the thread list is used once before the mutex is taken.
 */
static void backtrace_lock(void) {
    static bool is_list_set_up; /* atomic */

    if (!XTC_LOAD(&is_list_set_up, ACQUIRE)) {
        (void)xtc__thread_list_lock();
        xtc__thread_list_unlock();
        XTC_STORE(&is_list_set_up, true, RELEASE);
    }
    xtc__fork_register(XTC__FORK_BACKTRACE, backtrace_fork);
    (void)pthread_mutex_lock(&backtrace_mutex);
}

/* The caller holds the mutex. */
static bool backtrace_has_workspace(void) {
    return backtrace_workspace != NULL ||
           (backtrace_workspace = calloc(1, sizeof *backtrace_workspace)) != NULL;
}

static struct xtc__capture *backtrace_capture(int which) {
    return (struct xtc__capture *)(void *)backtrace_workspace->captures[which];
}

__attribute__((no_sanitize("thread"), noinline)) static bool
backtrace_copy_queued(struct xtc__capture *capture, const struct xtc__task *task, uint64_t id) {
    bool is_copied = true;

    if (task->fiber != NULL) {
        is_copied = xtc__capture_suspended(capture, task);
    } else {
        capture->at = (struct xtc__interrupted){.pc = (uintptr_t)task->fn.proc};
        xtc__capture_stack(capture, 0);
    }
    return is_copied && XTC_PEEK(&XTC_PEEK(&task->loop)->current) != task &&
           xtc__state_is_of(XTC_LOAD(&task->state, ACQUIRE), id);
}

/*
 * Captures a task that is in a run queue. It may start to run at any moment, so its stack is copied
 * twice, and the copy is trusted only if the two agree.
 */
static bool backtrace_try_queued(const struct xtc__task *task, uint64_t id) {
    struct xtc__capture *first = backtrace_capture(0), *second = backtrace_capture(1);

    return backtrace_copy_queued(first, task, id) && backtrace_copy_queued(second, task, id) &&
           first->at.pc == second->at.pc && first->at.sp == second->at.sp &&
           first->bytes == second->bytes &&
           memcmp(first->words, second->words, first->bytes - sizeof *first) == 0;
}

static int backtrace_try_task(struct xtc__task *task, uint64_t id, unsigned attempt) {
    const uint64_t parked_fiber = XTC__STATE_PARKED | XTC__STATE_FIBER;
    struct xtc__capture *capture = backtrace_capture(0);
    uint64_t state = XTC_LOAD(&task->state, ACQUIRE);
    const struct xtc_loop *loop = XTC_PEEK(&task->loop);
    bool is_captured;

    if (!xtc__state_is_of(state, id) || XTC_PEEK(&task->id) != id) {
        return XTC_E_NOTFOUND;
    }
    if ((state & parked_fiber) == parked_fiber) {
        is_captured = xtc__parked_capture(task, capture) && capture->who == id;
    } else if (XTC_PEEK(&loop->current) != task) {
        is_captured = backtrace_try_queued(task, id);
    } else {
        is_captured = attempt % BACKTRACE_QUICK_TRIES == BACKTRACE_QUICK_TRIES - 1 &&
                      xtc__capture_thread(loop, backtrace_signo, capture) == XTC_OK &&
                      capture->who == id;
    }
    return is_captured ? XTC_OK : XTC_E_AGAIN;
}

XTC_NOINLINE static void backtrace_take_own(void) {
    struct xtc__capture *capture = backtrace_capture(0);
    uintptr_t bottom = 0, top = 0;

    if (xtc__current_fiber() == NULL) {
        xtc__os_thread_stack(pthread_self(), &bottom, &top);
    }
    capture->at = (struct xtc__interrupted){0};
    xtc__cpu_here(&capture->at.pc, &capture->at.sp, &capture->at.fp);
    (void)xtc__capture_running(capture, xtc__current(), bottom, top);
    /* This prevents a tail call, because the unwinding starts from this function's frame. */
    __asm__ volatile("" : : : "memory");
}

/*
 * Unwinds the capture into `frames`, and returns how many there are. If the chain contains the
 * address `first`, the frames inside that one are left out.
 */
static int backtrace_unwind(uintptr_t first, uintptr_t *frames, int cap) {
    struct backtrace_workspace *workspace = backtrace_workspace;
    uint64_t version = xtc__modules_version();
    size_t count, start = 0;
    int n_frames = 0;

    if (version != workspace->modules_version) {
        memset(&workspace->rules, 0, sizeof workspace->rules);
        workspace->modules_version = version;
    }
    backtrace_capture(0)->leaf = 0;
    xtc__unwind_find_fp(&workspace->rules, backtrace_capture(0));
    count = xtc__unwind(&workspace->rules, backtrace_capture(0), workspace->chain);
    while (start < count && workspace->chain[start] != first) {
        start++;
    }
    for (size_t i = start < count ? start : 0; i < count && n_frames < cap; i++) {
        frames[n_frames++] = (uintptr_t)workspace->chain[i];
    }
    return n_frames;
}

_Static_assert(sizeof(uintptr_t) == sizeof(uint64_t) &&
                   (int)XTC__STACK_COPY_WORDS_MAX <= XTC__CAPTURE_STACK_WORDS,
               "a copy fits a capture, and its frames a chain");

int xtc__backtrace_of_copy(const struct xtc__stack_copy *copy, uint64_t *frames) {
    int count = 0;

    backtrace_lock();
    if (backtrace_has_workspace()) {
        struct xtc__capture *capture = backtrace_capture(0);

        capture->at = copy->at;
        capture->n_stack_words = (uint16_t)copy->n_words;
        capture->n_frames = 0;
        memcpy(capture->words, copy->words, copy->n_words * sizeof *copy->words);
        count = backtrace_unwind(0, (uintptr_t *)frames, XTC_STACK_FRAMES_MAX);
    }
    (void)pthread_mutex_unlock(&backtrace_mutex);
    return count;
}

bool xtc__backtrace_of_turn(const struct xtc_loop *loop, uint64_t pid, bool may_signal,
                            struct xtc__chain *out) {
    bool is_taken;

    backtrace_lock();
    is_taken = backtrace_has_workspace() &&
               xtc__capture_thread(loop, may_signal ? backtrace_signo : 0, backtrace_capture(0)) ==
                   XTC_OK &&
               backtrace_capture(0)->who == pid;
    if (is_taken) {
        out->count = backtrace_unwind(0, (uintptr_t *)out->at, XTC_STACK_FRAMES_MAX);
    }
    (void)pthread_mutex_unlock(&backtrace_mutex);
    return is_taken;
}

/* Asks for the stack of `task`, or of `loop` if `task` is NULL. */
struct backtrace_request {
    struct xtc__task *task;
    uint64_t id;
    const struct xtc_loop *loop;
    /* Where the public function was called, if the stack is the caller's own; otherwise 0. */
    uintptr_t site;
};

/*
 * Makes one attempt, and returns the number of frames or an error code. The mutex is released
 * between attempts, so that a thread that cannot be sampled does not delay other callers for long.
 */
static int backtrace_try(const struct backtrace_request *request, unsigned attempt,
                         uintptr_t *frames, int cap) {
    int rc = XTC_OK;

    backtrace_lock();
    if (!backtrace_has_workspace()) {
        rc = XTC_E_NOMEM;
    } else if (request->site != 0) {
        backtrace_take_own();
    } else if (request->task != NULL) {
        rc = backtrace_try_task(request->task, request->id, attempt);
    } else {
        rc = xtc__capture_thread(request->loop, backtrace_signo, backtrace_capture(0));
    }
    rc = rc == XTC_OK ? backtrace_unwind(request->site, frames, cap) : rc;
    (void)pthread_mutex_unlock(&backtrace_mutex);
    return rc;
}

/*
 * Tries until it succeeds or times out. It sets the last error of `call` for every failure but
 * XTC_E_NOTFOUND, which the caller describes.
 */
static int backtrace_get(const char *call, const struct backtrace_request *request,
                         uintptr_t *frames, int cap) {
    XTC_HOLD_OFF_CANCEL;
    int64_t deadline_ns = 0;
    int rc;

    if (frames == NULL || cap < 1) {
        return xtc__fail(XTC_E_INVAL, call, "the output is NULL, or has no room");
    }
    if (request->task == NULL && request->loop == NULL) {
        return XTC_E_NOTFOUND;
    }
    for (unsigned attempt = 0; (rc = backtrace_try(request, attempt, frames, cap)) == XTC_E_AGAIN;
         attempt++) {
        int64_t now_ns = xtc__real_seam.clock_mono();

        deadline_ns = attempt == 0 ? now_ns + BACKTRACE_TIMEOUT_NS : deadline_ns;
        if (now_ns >= deadline_ns) {
            return xtc__fail(
                rc, call, "its thread blocks the sampling signal, or got no timer (see ulimit -i)");
        }
        if (request->task == NULL || attempt % BACKTRACE_QUICK_TRIES == BACKTRACE_QUICK_TRIES - 1) {
            /* The mutex is not fair, so sleep to let other callers have it. */
            (void)poll(NULL, 0, 1);
        }
        xtc__real_seam.relax(0);
    }
    return rc == XTC_E_NOMEM ? xtc__mem_fail(call, sizeof *backtrace_workspace, ENOMEM) : rc;
}

XTC_NOINLINE int xtc_proc_stack(xtc_pid_t pid, uintptr_t *frames, int cap) {
    bool is_own = xtc__current() != NULL && xtc__current()->id == pid;
    int rc = backtrace_get(
        __func__,
        &(struct backtrace_request){xtc__task_find(pid), pid, NULL, is_own ? XTC__CALL_SITE() : 0},
        frames, cap);

    if (rc == XTC_E_NOTFOUND) {
        (void)xtc__fail_dead(__func__, pid);
    }
    return rc;
}

XTC_NOINLINE int xtc_loop_stack(int loop_number, uintptr_t *frames, int cap) {
    struct xtc_loop *loop = NULL;
    int rc;

    xtc__registry_lock();
    while ((loop = xtc__registry_next(loop)) != NULL && loop->number != loop_number) {
    }
    xtc__registry_unlock();
    rc = backtrace_get(
        __func__,
        &(struct backtrace_request){NULL, 0, loop, loop == XTC_THREAD(loop) ? XTC__CALL_SITE() : 0},
        frames, cap);
    return rc != XTC_E_NOTFOUND
               ? rc
               : xtc__fail_with(rc, __func__, "no thread is running a loop %" PRId64,
                                (uint64_t)(int64_t)loop_number, 0);
}

int xtc_inspect_set_signal(int signo) {
    signo = signo != 0 ? signo : SIGPROF;
    if (!xtc__prof_can_use(signo)) {
        return xtc__fail_with(XTC_E_INVAL, __func__,
                              "signal %" PRId64 " is the preemption tick's, or cannot be used",
                              (uint64_t)(int64_t)signo, 0);
    }
    backtrace_lock();
    backtrace_signo = signo;
    (void)pthread_mutex_unlock(&backtrace_mutex);
    return XTC_OK;
}
