/* A fiber's life: its spawn, the kills that reach it, and its exit. */
#ifndef XTC_SCHED_FIBER_H
#define XTC_SCHED_FIBER_H

#include "xtc/base/error.h"
#include "xtc/mem/stack.h"
#include "xtc/sched/dispatch.h"
#include "xtc/sched/owned.h"

XTC_BEGIN_DECLS

/*
 * A function of the library's that runs if the fiber exits or hibernates in the middle of a call,
 * without unwinding. Do not keep the record on the stack if user code runs while it is pushed,
 * since that code might throw an exception past it.
 */
struct xtc__cleanup {
    struct xtc__cleanup *outer;
    void (*fn)(void *arg);
    void *arg;
};

/*
 * The state of a preemption region, inside which a tick may switch fibers (preempt/preempt.c).
 * Stacks are reused without being cleared, so the other fields are valid only if `task_id` is that
 * of the task that has the stack.
 */
struct xtc__region {
    uint64_t task_id;
    uint64_t turn; /* atomic */
    uint64_t signal_mask;
    uint32_t depth;
    int16_t budget;
};

/* A fiber's deadline. A mask that is entered after it was set holds it off. */
struct xtc__time_limit {
    int64_t deadline_ns; /* XTC_NEVER for none */
    uint32_t mask_level; /* xtc__mask_level() when it was set */
};

/* The state that a fiber has only while it has a stack. It lies just below the stack's head. */
struct __attribute__((aligned(16))) xtc__fiber {
    char *stack_top;
    struct xtc__cleanup *cleanups;
    const struct xtc__waiter *waiter; /* while it is parked in any wait but a receive */
    struct xtc__time_limit limit;     /* valid only while the task has XTC__SCOPE_DEADLINE */
    struct xtc__span *span;           /* valid only while the task has XTC__SCOPE_SPAN */
    const char *span_name;            /* likewise; a sampler reads it while `span` may be freed */
    uint32_t n_aborted_calls;         /* calls that a kill has failed; reset when the exit begins */
    struct xtc__error error;
    struct xtc__san_stack san;
    struct xtc__region region;
};

/* Calls xtc__task_make() and reserves a stack. A `stack_bytes` of 0 means the default size. */
XTC_INLINE int xtc__fiber_make(const char *call, struct xtc_loop *loop, enum xtc__task_kind kind,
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

/* Undoes xtc__fiber_make(), for a fiber that was not admitted. */
void xtc__fiber_free(struct xtc__task *task);

/* The running task if it has a stack to wait on, else NULL. */
static inline struct xtc__task *xtc__current_fiber(void) {
    struct xtc__task *task = xtc__current();

    return XTC_LIKELY(task != NULL && task->fiber != NULL) ? task : NULL;
}

/*
 * Pushing and popping a cleanup allocate nothing. `task` is the running fiber, or NULL if the
 * caller is not a fiber, in which case they do nothing.
 */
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

/* Runs the cleanups of the running fiber, which is about to exit or hibernate. */
static inline void xtc__cleanups_run(struct xtc__fiber *fiber) {
    while (XTC_UNLIKELY(fiber->cleanups != NULL)) {
        struct xtc__cleanup cleanup = *fiber->cleanups;

        fiber->cleanups = cleanup.outer;
        cleanup.fn(cleanup.arg);
    }
}

/* Whether a fiber that is about to get a stack is resuming from hibernation, rather than new. */
static inline bool xtc__fiber_is_hibernating(const struct xtc__task *task) {
    return XTC_LOAD(&task->park_reason, RELAXED) != 0;
}

/* Whether a fiber that is about to start should end instead, because its loop is finishing. */
static inline bool xtc__fiber_loop_is_finishing(const struct xtc__task *task) {
    return XTC_UNLIKELY(XTC_LOAD(&task->home->exec->status, RELAXED) == XTC__EXEC_FINISHING);
}

/*
 * Whether the running task, whose state word is `state`, has a kill that is due. A mask, or an exit
 * that has already begun, holds off any kill but a forced one.
 */
static inline bool xtc__kill_is_due_in(const struct xtc__task *task, uint64_t state) {
    return XTC_UNLIKELY((state & XTC__STATE_KILLED) != 0) &&
           ((state & XTC__STATE_KILL_FORCED) != 0 || (task->mask_depth == 0 && !task->exiting));
}

static inline bool xtc__kill_is_due(const struct xtc__task *task) {
    return xtc__kill_is_due_in(task, XTC_LOAD(&task->state, ACQUIRE));
}

/*
 * Delivers a kill that is due. The caller must first have withdrawn from whatever it was waiting
 * on. This ends the fiber, unless the fiber unwinds on a kill or is already exiting. Then it
 * returns XTC_E_ABORTED as an error of `call`.
 */
int xtc__kill_deliver(const char *call, struct xtc__task *task);

/*
 * Whether a kill is due and xtc__kill_deliver() would end the fiber. If not, a call that has
 * already done its work should return its result rather than XTC_E_ABORTED.
 */
static inline bool xtc__kill_is_fatal(const struct xtc__task *task) {
    uint64_t state = XTC_LOAD(&task->state, ACQUIRE);

    return xtc__kill_is_due_in(task, state) && !task->exiting &&
           (!task->unwinds || (state & XTC__STATE_KILL_FORCED) != 0);
}

/* How many masks the task is inside. Its exit counts as a mask inside all others. */
static inline uint32_t xtc__mask_level(const struct xtc__task *task) {
    return task->exiting != 0 ? UINT16_MAX + 1U + task->mask_depth : task->mask_depth;
}

static inline struct xtc__time_limit xtc__time_limit_of(const struct xtc__task *task) {
    struct xtc__time_limit none = {XTC_NEVER, 0};

    return (task->scope & XTC__SCOPE_DEADLINE) != 0 ? task->fiber->limit : none;
}

static inline void xtc__time_limit_set(struct xtc__task *task, struct xtc__time_limit limit) {
    task->fiber->limit = limit;
    task->scope = (uint8_t)(limit.deadline_ns != XTC_NEVER ? task->scope | XTC__SCOPE_DEADLINE
                                                           : task->scope & ~XTC__SCOPE_DEADLINE);
}

/* The deadline that the running task's waits obey now, or XTC_NEVER. */
static inline int64_t xtc__deadline_in_force(const struct xtc__task *task) {
    return XTC_UNLIKELY((task->scope & XTC__SCOPE_DEADLINE) != 0) &&
                   xtc__mask_level(task) <= task->fiber->limit.mask_level
               ? task->fiber->limit.deadline_ns
               : XTC_NEVER;
}

/* Brings the running fiber's deadline forward to `deadline_ns`, unless it is earlier already. */
static inline void xtc__deadline_shorten(struct xtc__task *task, int64_t deadline_ns) {
    if (deadline_ns < xtc__deadline_in_force(task)) {
        struct xtc__time_limit limit = {deadline_ns, xtc__mask_level(task)};

        xtc__time_limit_set(task, limit);
    }
}

/* Whether a deadline is in force and has passed. It reads the clock only if there is one. */
static inline bool xtc__deadline_is_due(const struct xtc__task *task) {
    int64_t deadline_ns = xtc__deadline_in_force(task);

    return deadline_ns != XTC_NEVER && xtc__this_seam()->clock_mono() >= deadline_ns;
}

/*
 * A kill and a deadline both *abort* a wait. Inside the library either one is XTC_E_ABORTED, until
 * xtc__abort_deliver() tells them apart.
 */
static inline bool xtc__abort_is_due(const struct xtc__task *task) {
    return xtc__kill_is_due(task) || xtc__deadline_is_due(task);
}

/* Acts on a kill as xtc__kill_deliver() does, or else returns XTC_E_DEADLINE as an error of `call`.
 */
int xtc__abort_deliver(const char *call, struct xtc__task *task);

int xtc__checkpoint_slow(const char *call, struct xtc__task *task);

/*
 * The fast half of a checkpoint: uses up one call of the budget. If it returns false, the caller
 * must go on to xtc__checkpoint_slow() or xtc__checkpoint().
 */
static inline bool xtc__checkpoint_passes(struct xtc__task *task) {
    return XTC_LIKELY(--task->budget >= 0 && ((XTC_LOAD(&task->kill_hint, RELAXED) | task->scope) &
                                              XTC__SCOPE_DEADLINE) == 0);
}

/*
 * Every call that may wait starts with this, so that even a fiber that never has to wait can be
 * killed, and yields now and then. A migratable fiber may return from it on another thread.
 */
static inline int xtc__checkpoint(const char *call, struct xtc__task *task) {
    return xtc__checkpoint_passes(task) ? XTC_OK : xtc__checkpoint_slow(call, task);
}

/*
 * Ends the running fiber, after running its cleanups and exit hooks. A hook may call this again,
 * and the exit then continues with the next hook.
 */
XTC_NORETURN void xtc__fiber_exit(struct xtc__task *task, int reason);

/*
 * Ends the current fiber because no stack can be had for it. The scheduler calls this on its own
 * stack, so the fiber's exit hooks cannot wait.
 */
void xtc__fiber_abandon(struct xtc_loop *loop, struct xtc__task *task);

/* The running fiber's last error, or NULL outside a fiber. */
struct xtc__error *xtc__fiber_error(struct xtc__thread *thread);

/* Gives the system the pages of the running fiber's stack that lie below its present frames. */
void xtc__fiber_shed_stack(const struct xtc__task *task);

/* Pins the running fiber, which is migratable, to `target`. It may return on that loop's thread. */
void xtc__fiber_pin(struct xtc__task *task, struct xtc_loop *target);

XTC_END_DECLS

#endif
