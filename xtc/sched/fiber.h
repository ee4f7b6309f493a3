/* A fiber's life: its spawn, the kills that reach it, and its exit. */
#ifndef XTC_SCHED_FIBER_H
#define XTC_SCHED_FIBER_H

#include "xtc/base/error.h"
#include "xtc/mem/stack.h"
#include "xtc/sched/dispatch.h"
#include "xtc/sched/owned.h"

XTC_BEGIN_DECLS

/*
 * Undoes something of the library's if the fiber leaves its stack without unwinding. Keep it off
 * the stack if user code runs meanwhile, since that might throw.
 */
struct xtc__cleanup {
    struct xtc__cleanup *outer;
    void (*fn)(void *arg);
    void *arg;
};

/* Where a tick may switch fibers; see preempt.c. The rest holds only for the task of `task_id`. */
struct xtc__region {
    uint64_t task_id;
    uint64_t turn; /* atomic */
    uint64_t signal_mask;
    uint32_t depth;
    int16_t budget;
};

/* What a fiber has only while it has a stack. It lies just above the first frame. */
struct __attribute__((aligned(16))) xtc__fiber {
    char *stack_top;
    struct xtc__cleanup *cleanups;
    uint32_t n_aborted_calls; /* those that a kill has failed; it starts anew at the exit */
    struct xtc__error error;
    struct xtc__san_stack san;
    struct xtc__region region;
};

/* xtc__task_make() with a stack reserved; `stack_bytes` 0 is the default. */
static inline int xtc__fiber_make(const char *call, struct xtc_loop *loop, enum xtc__task_kind kind,
                                  const struct xtc__fiber_class *fiber_class, size_t stack_bytes,
                                  struct xtc__task **out) {
    int stack_class = xtc__stack_class(call, stack_bytes);
    int rc = XTC_UNLIKELY(stack_class < 0) ? stack_class : xtc__task_make(call, loop, kind, out);

    if (XTC_UNLIKELY(rc != XTC_OK)) {
        return rc;
    }
    (*out)->fiber_class = fiber_class;
    (*out)->stack_class = (uint8_t)stack_class;
    rc = xtc__stack_reserve(call, (unsigned)stack_class);
    if (XTC_UNLIKELY(rc != XTC_OK)) {
        xtc__task_free(*out);
    }
    return rc;
}

/* Undoes that, for a fiber that was not admitted. */
void xtc__fiber_free(struct xtc__task *task);

/* The running task if it has a stack to wait on, else NULL. */
static inline struct xtc__task *xtc__current_fiber(void) {
    struct xtc__task *task = xtc__current();

    return XTC_LIKELY(task != NULL && task->fiber != NULL) ? task : NULL;
}

/* These allocate nothing. `task` is the running fiber, or NULL, for which they do nothing. */
static inline void xtc__cleanup_push(struct xtc__task *task, struct xtc__cleanup *cleanup,
                                     void (*fn)(void *arg), void *arg) {
    if (task != NULL) {
        cleanup->outer = task->fiber->cleanups;
        cleanup->fn = fn;
        cleanup->arg = arg;
        task->fiber->cleanups = cleanup;
    }
}

static inline void xtc__cleanup_pop(struct xtc__task *task, const struct xtc__cleanup *cleanup) {
    if (task != NULL) {
        XTC_ASSERT(task->fiber->cleanups == cleanup);
        task->fiber->cleanups = cleanup->outer;
    }
}

/* Runs the guards of the running fiber, which is about to exit or hibernate. */
static inline void xtc__cleanups_run(struct xtc__fiber *fiber) {
    while (XTC_UNLIKELY(fiber->cleanups != NULL)) {
        struct xtc__cleanup cleanup = *fiber->cleanups;

        fiber->cleanups = cleanup.outer;
        cleanup.fn(cleanup.arg);
    }
}

/* For a fiber that is about to get a stack: whether it has had one before. */
static inline bool xtc__fiber_is_hibernating(const struct xtc__task *task) {
    return XTC_LOAD(&task->park_reason, RELAXED) != 0;
}

/* Whether a fiber that is about to start should end instead, because its loop is finishing. */
static inline bool xtc__fiber_loop_is_finishing(const struct xtc__task *task) {
    return XTC_UNLIKELY(XTC_LOAD(&task->home->exec->status, RELAXED) == XTC__EXEC_FINISHING);
}

/* Whether the running task, whose word is `state`, has been killed and nothing holds that off. */
static inline bool xtc__kill_is_due_in(const struct xtc__task *task, uint64_t state) {
    return XTC_UNLIKELY((state & XTC__STATE_KILLED) != 0) &&
           ((state & XTC__STATE_KILL_FORCED) != 0 || (task->mask_depth == 0 && !task->exiting));
}

static inline bool xtc__kill_is_due(const struct xtc__task *task) {
    return xtc__kill_is_due_in(task, XTC_LOAD(&task->state, ACQUIRE));
}

/*
 * Acts on a kill that is due, once the caller has let go of all that it was waiting on. It ends
 * the fiber, or, for one that unwinds, returns XTC_E_ABORTED as an error of `call`.
 */
int xtc__kill_deliver(const char *call, struct xtc__task *task);

/* Whether that would end the fiber. If not, a call that has done its work returns the result. */
static inline bool xtc__kill_is_fatal(const struct xtc__task *task) {
    uint64_t state = XTC_LOAD(&task->state, ACQUIRE);

    return xtc__kill_is_due_in(task, state) && !task->exiting &&
           (!task->unwinds || (state & XTC__STATE_KILL_FORCED) != 0);
}

int xtc__checkpoint_slow(const char *call, struct xtc__task *task);

/* Draws on the budget. False: call xtc__checkpoint_slow(), or xtc__checkpoint(). */
static inline bool xtc__checkpoint_passes(struct xtc__task *task) {
    return XTC_LIKELY(--task->budget >= 0 &&
                      (XTC_LOAD(&task->state, RELAXED) & XTC__STATE_KILLED) == 0);
}

/*
 * Opens every call that may wait, so that a fiber which never has to still dies and gives way.
 * It may switch threads.
 */
static inline int xtc__checkpoint(const char *call, struct xtc__task *task) {
    return xtc__checkpoint_passes(task) ? XTC_OK : xtc__checkpoint_slow(call, task);
}

/* Runs the hooks and leaves for good. A hook may call it again, which goes on with the next. */
XTC_NORETURN void xtc__fiber_exit(struct xtc__task *task, int reason);

/* The scheduler ends the current fiber, which can get no stack. Its hooks cannot wait. */
void xtc__fiber_abandon(struct xtc_loop *loop, struct xtc__task *task);

/* The running fiber's last error, or NULL outside a fiber. */
struct xtc__error *xtc__fiber_error(struct xtc__thread *thread);

XTC_END_DECLS

#endif
