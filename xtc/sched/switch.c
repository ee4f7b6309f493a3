#include "xtc/sched/switch.h"

#include "platforms/cpu/context.h"
#include "xtc/sched/fiber.h"
#include "xtc/sched/locals.h"

/* Stands in for the thread's record of exceptions. It is not empty, so no switch is plain. */
static const struct xtc__cxx_exceptions switch_never_empty = {.n_uncaught = 1};

static void switch_use_exceptions(struct xtc_loop *loop, struct xtc__cxx_exceptions *exceptions) {
    static const void *const raised = &switch_never_empty;

    loop->switching.own_exceptions = exceptions;
    loop->switching.cxx_flag = exceptions != NULL || XTC_UNDER_TSAN ? &raised : xtc__plugins_flag();
    loop->switching.exceptions =
        exceptions != NULL && !XTC_UNDER_TSAN ? exceptions : &switch_never_empty;
}

void xtc__switch_prepare_thread(struct xtc_loop *loop) {
    xtc__san_thread_begin(&loop->switching.san);
    switch_use_exceptions(loop, xtc__cxx_exceptions_find());
}

/* Returns the thread's record of C++ exceptions if any exception is in flight, or else NULL. */
static inline struct xtc__cxx_exceptions *switch_live_exceptions(struct xtc_loop *loop) {
    struct xtc__cxx_exceptions *record;

    if (loop->switching.own_exceptions == NULL && xtc__plugins_changed(&loop->switching.plugins)) {
        switch_use_exceptions(loop, xtc__cxx_exceptions_in_plugins());
    }
    record = loop->switching.own_exceptions;
    return record != NULL && (record->caught != NULL || record->n_uncaught != 0) ? record : NULL;
}

/*
 * Tells the sanitizers that a switch is complete. ASan answers with the bounds of the stack that
 * was left, which is how the loop learns those of its thread's own stack.
 */
XTC_INLINE void switch_arrived(struct xtc_loop *loop, struct xtc__san_stack *stack) {
    xtc__san_after_switch(stack, loop->switching.san.bottom == NULL ? &loop->switching.san : NULL);
}

/*
 * Returns the loop on which `task` has just resumed. It avoids XTC_LOAD(), at which a test build
 * may switch simulated threads, because ASan does not allow one switch inside another.
 */
XTC_INLINE struct xtc_loop *switch_arriving_on(const struct xtc__task *task) {
    return __atomic_load_n(&task->loop, __ATOMIC_RELAXED);
}

XTC_NORETURN static void switch_end_with_locals(void *task) {
    xtc__locals_after_return(task);
    xtc__fiber_exit(task, 0);
}

XTC_INLINE XTC_NORETURN void switch_run_fiber(struct xtc__task *task, bool inherited) {
    struct xtc_loop *loop = switch_arriving_on(task);

    switch_arrived(loop, &task->fiber->san);
    if (XTC_UNLIKELY(xtc__fiber_is_hibernating(task))) {
        xtc__fiber_resume(task);
    } else {
        if (inherited) {
            xtc__stack_unreserve(task->stack_class); /* the inherited stack is already reserved */
        }
        xtc__arrive(loop);
    }
    task->fiber_class->main(task);
    if (XTC_UNLIKELY(task->locals != NULL)) {
        /*
         * If it has returned without joining a group, the children may still be using its dead
         * frames. Any call from here would overwrite those, so the fiber ends below them.
         */
        if (task->locals->lent_from != NULL) {
            xtc__context_restart((void *)((uintptr_t)task->locals->lent_from & ~(uintptr_t)15),
                                 switch_end_with_locals, task);
        }
        switch_end_with_locals(task);
    }
    xtc__fiber_exit(task, 0);
}

static void switch_fiber_main(void *task) {
    switch_run_fiber(task, false);
}

static void switch_inheritor_main(void *task) {
    switch_run_fiber(task, true);
}

static inline void switch_adopt(struct xtc__task *task, struct xtc__fiber *fiber) {
    fiber->cleanups = NULL;
    fiber->error.call = NULL;
    task->fiber = fiber;
}

/*
 * Gives a stack to a fiber that is new or hibernating. A new fiber reserved its stack when it was
 * spawned, but a hibernating one must do so here. Returns false if there is none to be had.
 */
static bool switch_attach_stack(struct xtc__task *task) {
    bool hibernating = xtc__fiber_is_hibernating(task);
    size_t bytes = xtc__stack_bytes(task->stack_class);
    struct xtc__fiber *fiber;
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
    fiber = (struct xtc__fiber *)(void *)xtc__stack_head_of(top) - 1;
    fiber->stack_top = top;
    xtc__san_fiber_begin(&fiber->san, top - bytes, bytes);
    switch_adopt(task, fiber);
    task->sp = xtc__context_make(fiber, switch_fiber_main, task);
    return true;
}

void xtc__switch_release_stack(struct xtc__task *task) {
    struct xtc__fiber *fiber = task->fiber;

    task->fiber = NULL;
    xtc__san_fiber_end(&fiber->san);
    /* A process hibernates to free its memory, so that is not put off. */
    xtc__stack_give(task->stack_class, fiber->stack_top, !xtc__fiber_is_hibernating(task));
}

/*
 * Switches while telling the sanitizers, and while preserving the exceptions in `live`, if that is
 * not NULL. They are saved on the departing stack and restored on return, so the thread's record is
 * empty at every switch.
 */
XTC_NOINLINE static void switch_carefully(struct xtc_loop *loop, void **from,
                                          struct xtc__task *next,
                                          struct xtc__cxx_exceptions *live) {
    struct xtc__task *self =
        from != &loop->switching.scheduler_sp ? XTC_CONTAINER_OF(from, struct xtc__task, sp) : NULL;
    struct xtc__san_stack *stack = self != NULL ? &self->fiber->san : &loop->switching.san;
    struct xtc__cxx_exceptions own = {0};
    bool returns = loop->leaving == NULL || loop->leaving_how < XTC__LEAVE_HIBERNATE;
    void **to = next != NULL ? &next->sp : &loop->switching.scheduler_sp;

    if (live != NULL) {
        own = *live;
        *live = (struct xtc__cxx_exceptions){0};
    }
    xtc__san_before_switch(stack, returns, next != NULL ? &next->fiber->san : &loop->switching.san);
    xtc__context_switch(from, to);
    loop = self != NULL ? switch_arriving_on(self) : loop;
    switch_arrived(loop, stack);
    if (live != NULL) {
        /* The fiber may have resumed on another thread, which has not yet found the C++ runtime. */
        switch_use_exceptions(loop, xtc__cxx_exceptions_find());
        *loop->switching.own_exceptions = own;
    }
}

/*
 * The check is a fence, after which a cache miss would overlap with no other. So the line that the
 * fiber resumes from is asked for first, and the stack's head is found without reading the stack.
 */
static inline void switch_ensure_guard(struct xtc_loop *loop, const struct xtc__task *next) {
    __builtin_prefetch(next->sp);
    if (!xtc__guard_hold(&loop->guard_hazard, (const void *)(next->fiber + 1))) {
        xtc__guard_install(&loop->guard_hazard, next->stack_class, next->fiber->stack_top);
    }
}

XTC_NOINLINE static void switch_elsewhere(struct xtc_loop *loop, void **from,
                                          struct xtc__task *next,
                                          struct xtc__cxx_exceptions *live) {
    void **to;

    if (next != NULL && next->fiber == NULL &&
        (next->kind == XTC__TASK_STACKLESS || !switch_attach_stack(next))) {
        next = NULL;
    }
    if (XTC_UNLIKELY(xtc__guards_need_mappings()) && next != NULL) {
        switch_ensure_guard(loop, next);
    }
    to = next != NULL ? &next->sp : &loop->switching.scheduler_sp;
    if (to == from) {
        return;
    }
    if (!XTC_UNDER_SANITIZER && live == NULL) {
        xtc__context_switch(from, to);
    } else {
        switch_carefully(loop, from, next, live);
    }
}

XTC_INLINE void switch_plainly(struct xtc_loop *loop, void **from, struct xtc__task *next) {
    struct xtc__task *last = loop->leaving;

    /*
     * A fiber that is done with its stack hands it straight to a successor that needs one of the
     * same size, so no switch of stacks is needed.
     */
    if (last != NULL && loop->leaving_how >= XTC__LEAVE_HIBERNATE && next != NULL &&
        next->fiber == NULL && next->kind != XTC__TASK_STACKLESS &&
        next->stack_class == last->stack_class) {
        struct xtc__fiber *fiber = last->fiber;

        last->fiber = NULL;
        switch_adopt(next, fiber);
        xtc__context_restart(fiber, switch_inheritor_main, next);
    }
    switch_elsewhere(loop, from, next, NULL);
}

XTC_NOINLINE static void switch_after_checks(struct xtc_loop *loop, void **from,
                                             struct xtc__task *next) {
    struct xtc__cxx_exceptions *live = switch_live_exceptions(loop);

    if (!XTC_UNDER_SANITIZER && live == NULL) {
        switch_plainly(loop, from, next);
    } else {
        switch_elsewhere(loop, from, next, live);
    }
}

void xtc__switch(struct xtc_loop *loop, void **from, struct xtc__task *next) {
    if (XTC_LIKELY(xtc__switch_is_plain(loop))) {
        switch_plainly(loop, from, next);
    } else {
        switch_after_checks(loop, from, next);
    }
}
