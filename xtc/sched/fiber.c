#include "xtc/sched/fiber.h"

#include "platforms/os/pages.h"
#include "xtc/base/report.h"
#include "xtc/sched/locals.h"
#include "xtc/sched/span.h"

void xtc__fiber_free(struct xtc__task *task) {
    xtc__stack_unreserve(task->stack_class);
    xtc__task_free(task);
}

enum { FIBER_HOOK_ABORTS_MAX = 256, FIBER_ABORTS_REPORTED = 1 << 20 };

XTC_COLD static void fiber_report_ignored_kill(const char *call, const struct xtc__task *task) {
    char who[384] = "";

    task->fiber_class->describe(task, who, sizeof who);
    xtc__report("%s was killed a million calls ago, and still calls %s(); it must return on "
                "XTC_E_ABORTED, or when xtc_proc_killed() says so",
                who, call);
}

XTC_COLD int xtc__kill_deliver(const char *call, struct xtc__task *task) {
    uint64_t state = XTC_LOAD(&task->state, ACQUIRE);
    uint32_t n_aborted = task->fiber != NULL ? ++task->fiber->n_aborted_calls : 0;

    XTC_ASSERT(task == xtc__current() && xtc__no_lock_held());
    /*
     * Ending an exit hook would start the next one on top of its frames, and the stack has room for
     * only so many. So a wait inside a hook just fails, and the hook is ended only if it keeps on
     * calling.
     */
    if (task->fiber != NULL &&
        (task->exiting ? n_aborted == FIBER_HOOK_ABORTS_MAX
                       : !task->unwinds || (state & XTC__STATE_KILL_FORCED) != 0)) {
        xtc__fiber_exit(task, 0);
    }
    if (n_aborted == FIBER_ABORTS_REPORTED) {
        fiber_report_ignored_kill(call, task);
    }
    return xtc__fail_with(XTC_E_ABORTED, call, "the caller was killed with reason %" PRId64,
                          (uint64_t)(int64_t)xtc__state_reason(state), 0);
}

/*
 * A group cancels its children when its deadline passes. Whichever comes first for a child, that
 * kill or its own timer, it gets XTC_E_DEADLINE.
 */
XTC_COLD int xtc__abort_deliver(const char *call, struct xtc__task *task) {
    uint64_t state = XTC_LOAD(&task->state, ACQUIRE);

    if (xtc__kill_is_due_in(task, state) &&
        (xtc__state_reason(state) != XTC_E_DEADLINE || xtc__kill_is_fatal(task) ||
         !xtc__deadline_is_due(task))) {
        return xtc__kill_deliver(call, task);
    }
    XTC_ASSERT(xtc__deadline_in_force(task) != XTC_NEVER);
    return xtc__fail(XTC_E_DEADLINE, call, "the caller's deadline has passed");
}

XTC_NOINLINE int xtc__checkpoint_slow(const char *call, struct xtc__task *task) {
    if (task->budget < 0 && task->fiber != NULL) {
        xtc__fiber_yield(task);
    } else if (task->budget < 0) {
        task->budget = XTC__TURN_BUDGET;
    }
    return xtc__abort_is_due(task) ? xtc__abort_deliver(call, task) : XTC_OK;
}

void xtc_yield(void) {
    struct xtc__task *task = xtc__current_fiber();

    if (XTC_LIKELY(task != NULL)) {
        struct xtc_loop *loop = XTC_PEEK(&task->loop);

        XTC_OWNER_ADD(&loop->n_yields, 1);
        XTC_POKE(&loop->yielder, task);
        task->budget--; /* a change of budget closes a preemption region */
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        xtc__fiber_yield_to_all(task);
        if (xtc__kill_is_due(task)) {
            (void)xtc__kill_deliver(__func__, task);
        }
    }
}

XTC_NOINLINE void xtc__fiber_shed_stack(const struct xtc__task *task) {
    enum { OWN_FRAMES_BYTES = 1024 };
    uintptr_t bottom = (uintptr_t)task->fiber->stack_top - xtc__stack_bytes(task->stack_class);
    uintptr_t end = ((uintptr_t)__builtin_frame_address(0) - OWN_FRAMES_BYTES) & -xtc__page_size();

    if (end > bottom) {
        xtc__pages_discard((void *)bottom, end - bottom);
    }
}

void xtc__fiber_pin(struct xtc__task *task, struct xtc_loop *target) {
    struct xtc_loop *loop = XTC_LOAD(&task->loop, RELAXED);

    XTC_ASSERT(task->migratable && target->exec == loop->exec);
    if (target == loop) {
        XTC_POKE(&task->migratable, false);
        return;
    }
    xtc__leave_note(loop, task, XTC__LEAVE_MOVE);
    loop->leaving_to = target;
    xtc__dispatch(loop, task, XTC__VERDICT_YIELDED, &task->sp);
    xtc__arrive(target);
}

/* Fixes the exit reason, runs the hooks and destructors, and tells the fiber's class. */
XTC_INLINE void fiber_tear_down(struct xtc__task *task, int reason) {
    xtc__exit_if_forked();
    task->recv_limits = 0;
    if (!task->exiting) {
        uint64_t state = XTC_LOAD(&task->state, ACQUIRE);
        bool is_killed = (state & XTC__STATE_KILLED) != 0;

        task->exit_reason = is_killed ? xtc__state_reason(state) : reason;
        XTC_STORE(&task->exiting, is_killed ? XTC__EXITING_BY_KILL : XTC__EXITING_BY_ITSELF,
                  RELAXED);
    }
    if (task->locals != NULL) {
        if (task->fiber_class->ending != NULL) {
            task->fiber_class->ending(task);
        }
        xtc__locals_tear_down(task);
    }
    if (task->fiber_class->ended != NULL) {
        task->fiber_class->ended(task);
        /* A report function or a watermark callback may have created the locals again. */
        if (XTC_UNLIKELY(task->locals != NULL)) {
            xtc__locals_tear_down(task);
        }
    }
    /* This comes last, so that a child is still in its span when it wakes its group's owner. */
    if (XTC_UNLIKELY((task->scope & XTC__SCOPE_SPAN) != 0)) {
        task->fiber->span->ops->leave(task, NULL);
    }
}

void xtc__fiber_exit(struct xtc__task *task, int reason) {
    struct xtc_loop *loop;

    xtc__runtime_enter();
    task->fiber->n_aborted_calls = 0;
    xtc__cleanups_run(task->fiber);
    fiber_tear_down(task, reason);
    XTC_ASSERT(!xtc__timer_is_armed(&task->timer) && task->locals == NULL);
    loop = XTC_LOAD(&task->loop, RELAXED);
    xtc__leave_note(loop, task, XTC__LEAVE_EXIT);
    xtc__dispatch(loop, task, XTC__VERDICT_DONE, &task->sp);
    xtc__panic(__func__, "a finished fiber was resumed");
}

XTC_COLD void xtc__fiber_abandon(struct xtc_loop *loop, struct xtc__task *task) {
    if (xtc__fiber_is_hibernating(task)) {
        xtc__fiber_resume(task);
    } else {
        xtc__stack_unreserve(task->stack_class);
    }
    fiber_tear_down(task, XTC_E_NOMEM);
    xtc__dispatch(loop, task, XTC__VERDICT_DONE, NULL);
    task->fiber_class->finish(task);
}

struct xtc__error *xtc__fiber_error(struct xtc__thread *thread) {
    return thread->task != NULL && thread->task->fiber != NULL ? &thread->task->fiber->error : NULL;
}
