#include "xtc/sched/fiber.h"

#include "xtc/mem/stack.h"
#include "xtc/sched/locals.h"

int xtc__fiber_make(const char *call, struct xtc_loop *loop, enum xtc__task_kind kind,
                    const struct xtc__fiber_class *fiber_class, size_t stack_bytes,
                    struct xtc__task **out) {
    int stack_class = xtc__stack_class(call, stack_bytes);
    int rc = stack_class < 0 ? stack_class : xtc__task_make(call, loop, kind, out);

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

void xtc__fiber_free(struct xtc__task *task) {
    xtc__stack_unreserve(task->stack_class);
    xtc__task_free(task);
}

XTC_COLD int xtc__kill_land(const char *call, struct xtc__task *task) {
    uint64_t state = XTC_LOAD(&task->state, ACQUIRE);

    if (task->fiber != NULL && (!task->unwinds || (state & XTC__STATE_DOOMED) != 0)) {
        xtc__fiber_exit(task, 0);
    }
    return xtc__fail_with(XTC_E_ABORTED, call, "the caller was killed with reason %" PRId64,
                          (uint64_t)(int64_t)xtc__state_reason(state), 0);
}

XTC_NOINLINE int xtc__checkpoint_slow(const char *call, struct xtc__task *task) {
    if (XTC_LOAD(&task->loop, RELAXED)->budget < 0 && task->fiber != NULL) {
        xtc__fiber_suspend(task, XTC__VERDICT_YIELDED, false);
    }
    return xtc__kill_is_due(task) ? xtc__kill_land(call, task) : XTC_OK;
}

void xtc_yield(void) {
    struct xtc__task *task = xtc__current_fiber();

    if (XTC_LIKELY(task != NULL)) {
        xtc__fiber_suspend(task, XTC__VERDICT_YIELDED, false);
        if (xtc__kill_is_due(task)) {
            (void)xtc__kill_land(__func__, task);
        }
    }
}

void xtc__fiber_wind_up(struct xtc__task *task, int reason) {
    xtc__exit_if_forked();
    if (!task->exiting) {
        uint64_t state = XTC_LOAD(&task->state, ACQUIRE);

        task->exit_by_kill = (state & XTC__STATE_KILLED) != 0;
        task->exit_reason = task->exit_by_kill ? xtc__state_reason(state) : reason;
        XTC_STORE(&task->exiting, true, RELAXED);
    }
    if (task->locals != NULL) {
        xtc__locals_wind_up(task);
    }
    if (task->fiber_class->ended != NULL) {
        task->fiber_class->ended(task);
    }
}

void xtc__fiber_exit(struct xtc__task *task, int reason) {
    xtc__guards_run(task->fiber);
    xtc__fiber_wind_up(task, reason);
    xtc__fiber_suspend(task, XTC__VERDICT_DONE, true);
    xtc__panic(__func__, "a finished fiber was resumed");
}

struct xtc__error *xtc__fiber_error(struct xtc__thread *thread) {
    struct xtc__task *task = xtc__current_on(thread->loop);

    return task != NULL && task->fiber != NULL ? &task->fiber->error : NULL;
}
