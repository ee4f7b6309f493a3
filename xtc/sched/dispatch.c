#include "xtc/sched/dispatch.h"

#include "platforms/context.h"
#include "probes/probes.h"
#include "xtc/mem/stack.h"
#include "xtc/sched/fiber.h"

/* Stacks start at one of a few offsets, or all their hot lines would share a few cache sets. */
enum { FIBER_COLOUR_BITS = 3, FIBER_COLOUR_BYTES = 192 };

XTC_PROBE_SITE struct xtc__task *xtc__dispatch(struct xtc_loop *loop, struct xtc__task *done,
                                               enum xtc__verdict verdict) {
    struct xtc__task *next = NULL;

    if (XTC_LIKELY(done != NULL)) {
        XTC_PROBE(TASK_RUN_DONE, (uintptr_t)done->id, loop->index, (int)verdict);
    }
    if (XTC_LIKELY(--loop->turns_left >= 0)) {
        next = xtc__runq_pop(loop);
        if (next == NULL && verdict == XTC__VERDICT_YIELDED) {
            next = done;
        }
    }
    XTC_OPAQUE(next);
    XTC_STORE(&loop->current, next, RELAXED);
    if (XTC_LIKELY(next != NULL)) {
        XTC_STORE(&next->loop, loop, RELAXED);
        XTC_OWNER_ADD(&loop->tasks_run, 1);
        loop->budget = XTC__TURN_BUDGET;
        XTC_PROBE(TASK_RUN_START, (uintptr_t)next->id, loop->index, (int)XTC__LANE_DEFAULT);
    }
    return next;
}

XTC_NOINLINE static void fiber_commit_without_stack(struct xtc_loop *loop, struct xtc__task *task) {
    struct xtc__fiber *fiber = task->fiber;

    task->fiber = NULL;
    xtc__san_fiber_end(&fiber->san);
    xtc__stack_give(task->stack_class, fiber->stack_top);
    if (loop->leaving_verdict == XTC__VERDICT_DONE) {
        task->fiber_class->finish(task);
    } else {
        xtc__dispatch_commit(loop, task, XTC__VERDICT_PARKED);
    }
}

XTC_INLINE void fiber_commit_leaving(struct xtc_loop *loop) {
    struct xtc__task *task = loop->leaving;

    if (XTC_LIKELY(task != NULL)) {
        loop->leaving = NULL;
        if (XTC_UNLIKELY(loop->leaving_stack)) {
            fiber_commit_without_stack(loop, task);
        } else {
            xtc__dispatch_commit(loop, task, (enum xtc__verdict)loop->leaving_verdict);
        }
    }
}

/* The first thing that a fiber does in each turn. */
XTC_PROBE_SITE static void fiber_arrive(struct xtc__task *task) {
    int why = XTC_LOAD(&task->park_why, RELAXED);

    if (why != 0) {
        XTC_PROBE(FIBER_RESUME, (uintptr_t)task->id, why, task->park_object);
        XTC_STORE(&task->park_why, 0, RELAXED);
        xtc__state_clear_notified(&task->state);
    }
    fiber_commit_leaving(XTC_LOAD(&task->loop, RELAXED));
}

XTC_INLINE void fiber_tell_sanitizer_arrived(struct xtc__task *task) {
    if (XTC_ASAN) {
        struct xtc_loop *loop = XTC_LOAD(&task->loop, RELAXED);

        xtc__san_after_switch(&task->fiber->san, loop->leaving == NULL ? &loop->san : NULL);
    }
}

static void fiber_main(void *arg) {
    struct xtc__task *task = arg;

    fiber_tell_sanitizer_arrived(task);
    fiber_arrive(task);
    task->fiber_class->main(task);
    xtc__fiber_exit(task, 0);
}

/* Gives a stack to a fiber that is new, or hibernating and so without a reservation. */
XTC_NOINLINE static bool fiber_attach(struct xtc__task *task) {
    bool hibernating = XTC_LOAD(&task->park_why, RELAXED) != 0;
    size_t bytes = xtc__stack_bytes(task->stack_class);
    struct xtc__fiber *fiber;
    uint32_t colour;
    char *top;

    if (hibernating && xtc__stack_reserve(NULL, task->stack_class) != XTC_OK) {
        return false;
    }
    top = xtc__stack_take(task->stack_class);
    if (XTC_UNLIKELY(top == NULL)) {
        if (hibernating) {
            xtc__stack_unreserve(task->stack_class);
        }
        return false;
    }
    colour = (uint32_t)((uintptr_t)top >> 12) * UINT32_C(0x9e3779b1) >> (32 - FIBER_COLOUR_BITS);
    fiber = (struct xtc__fiber *)(void *)(top - (size_t)colour * FIBER_COLOUR_BYTES) - 1;
    fiber->stack_top = top;
    fiber->guards = NULL;
    fiber->error.call = NULL;
    xtc__san_fiber_begin(&fiber->san, top - bytes, bytes);
    task->fiber = fiber;
    task->sp = xtc__context_make(fiber, fiber_main, task);
    return true;
}

/* From `task` to `next`; for either, NULL is the scheduler. */
XTC_INLINE void fiber_jump(struct xtc_loop *loop, struct xtc__task *task, struct xtc__task *next) {
    void **from = task != NULL ? &task->sp : &loop->scheduler_sp;
    void *to = next != NULL ? next->sp : loop->scheduler_sp;

    if (XTC_ASAN || XTC_TSAN) {
        xtc__san_before_switch(task != NULL ? &task->fiber->san : &loop->san,
                               task == NULL || !loop->leaving_stack,
                               next != NULL ? &next->fiber->san : &loop->san);
    }
    xtc__context_switch(from, to);
    if (task != NULL) {
        fiber_tell_sanitizer_arrived(task);
    } else {
        xtc__san_after_switch(&loop->san, NULL);
    }
}

/* The thread's record of C++ exceptions is empty at every switch: each context carries its own. */
XTC_COLD static void fiber_jump_in_catch(struct xtc_loop *loop, struct xtc__task *task,
                                         struct xtc__task *next) {
    struct xtc__cxx_exceptions own = *loop->exceptions;

    *loop->exceptions = (struct xtc__cxx_exceptions){0};
    fiber_jump(loop, task, next);
    *(task != NULL ? XTC_LOAD(&task->loop, RELAXED) : loop)->exceptions = own;
}

XTC_INLINE void fiber_switch(struct xtc_loop *loop, struct xtc__task *task,
                             struct xtc__task *next) {
    if (XTC_UNLIKELY(((uintptr_t)loop->exceptions->caught | loop->exceptions->n_uncaught) != 0)) {
        fiber_jump_in_catch(loop, task, next);
    } else {
        fiber_jump(loop, task, next);
    }
}

XTC_PROBE_SITE void xtc__fiber_suspend(struct xtc__task *task, enum xtc__verdict verdict,
                                       bool leave_stack) {
    struct xtc_loop *loop = XTC_LOAD(&task->loop, RELAXED);
    struct xtc__task *next;

    XTC_ASSERT(xtc__no_lock_held());
    if (verdict == XTC__VERDICT_PARKED) {
        XTC_PROBE(FIBER_PARK, (uintptr_t)task->id, (int)task->park_why, task->park_object);
    }
    loop->leaving = task;
    loop->leaving_verdict = (uint8_t)verdict;
    loop->leaving_stack = leave_stack;
    next = xtc__dispatch(loop, task, verdict);
    if (XTC_UNLIKELY(next == task)) {
        loop->leaving = NULL;
        return;
    }
    /* The scheduler runs a stackless task, and deals with a fiber that can get no stack. */
    if (next != NULL && XTC_UNLIKELY(next->fiber == NULL) &&
        (next->kind == XTC__TASK_STACKLESS || !fiber_attach(next))) {
        next = NULL;
    }
    fiber_switch(loop, task, next);
    fiber_arrive(task);
}

/* Ends a fiber on the scheduler's stack, where its hooks cannot wait. */
XTC_COLD static void fiber_abandon(struct xtc_loop *loop, struct xtc__task *task) {
    if (XTC_LOAD(&task->park_why, RELAXED) == 0) {
        xtc__stack_unreserve(task->stack_class);
    }
    fiber_arrive(task);
    xtc__fiber_wind_up(task, XTC_E_NOMEM);
    (void)xtc__dispatch(loop, task, XTC__VERDICT_DONE);
    task->fiber_class->finish(task);
}

void xtc__fiber_enter(struct xtc_loop *loop, struct xtc__task *task) {
    if (task->fiber == NULL && XTC_UNLIKELY(!fiber_attach(task))) {
        fiber_abandon(loop, task);
        return;
    }
    fiber_switch(loop, NULL, task);
    fiber_commit_leaving(loop);
}
