#include "xtc/sched/stackless.h"

#include "xtc/base/report.h"
#include "xtc/sched/locals.h"
#include "xtc/sched/wait.h"

_Static_assert((int)XTC_TASK_DONE == XTC__VERDICT_DONE &&
                   (int)XTC_TASK_RESCHED == XTC__VERDICT_YIELDED &&
                   (int)XTC_TASK_PENDING == XTC__VERDICT_PARKED,
               "what a task returns is its verdict");

int xtc__stackless_spawn(const char *call, struct xtc_loop *loop, bool migratable, xtc_task_fn fn,
                         void *user, xtc_task_t **out) {
    struct xtc__task *task;
    int rc;

    if (loop == NULL || fn == NULL) {
        return xtc__fail(XTC_E_INVAL, call, "the loop or the function is NULL");
    }
    rc = xtc__task_make(call, loop, XTC__TASK_STACKLESS, &task);
    if (rc != XTC_OK) {
        return rc;
    }
    task->fn.stackless = fn;
    task->arg = user;
    task->migratable = migratable && loop->has_peers;
    rc = xtc__task_admit(call, task);
    if (rc != XTC_OK) {
        xtc__task_free(task);
        return rc;
    }
    if (out != NULL) {
        *out = xtc__task_handle(task);
    }
    xtc__task_start(task);
    return XTC_OK;
}

int xtc_task_spawn(xtc_loop_t *loop, xtc_task_fn fn, void *user, xtc_task_t **out) {
    return xtc__stackless_spawn(__func__, loop, false, fn, user, out);
}

static enum xtc__verdict stackless_call(struct xtc__task *task) {
    int verdict;

    if (XTC_UNLIKELY((XTC_LOAD(&task->state, RELAXED) & XTC__STATE_KILLED) != 0)) {
        return XTC__VERDICT_DONE;
    }
    if (XTC_UNLIKELY(task->locals != NULL) && task->locals->before_turn != NULL) {
        task->locals->before_turn(task);
    }
    verdict = task->fn.stackless(xtc__task_handle(task), task->arg);
    xtc__exit_if_forked();
    if (XTC_UNLIKELY(verdict < XTC_TASK_DONE || verdict > XTC_TASK_PENDING)) {
        xtc__report("task %" PRIu64 " returned %d, which is no XTC_TASK_ value, and was ended",
                    task->id, verdict);
        return XTC__VERDICT_DONE;
    }
    return (enum xtc__verdict)verdict;
}

void xtc__stackless_run(struct xtc_loop *loop, struct xtc__task *task) {
    enum xtc__verdict verdict = stackless_call(task);

    XTC_ASSERT(task->kind == XTC__TASK_STACKLESS);
    if (verdict == XTC__VERDICT_DONE && XTC_UNLIKELY(task->locals != NULL)) {
        xtc__locals_tear_down(task);
    }
    xtc__dispatch(loop, task, verdict, NULL);
    task->parked_at_ns = loop->batch_ns;
    if (verdict == XTC__VERDICT_DONE) {
        xtc__timer_cancel_task(task);
        xtc__task_reap(task);
    } else if (verdict == XTC__VERDICT_YIELDED || !xtc__state_park(&task->state)) {
        xtc__runq_push(loop, task);
    }
}

int xtc_task_waker(xtc_task_t *task, xtc_waker_t *out) {
    const struct xtc__task *slot = xtc__task_find((uintptr_t)task);

    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    *out = (xtc_waker_t){.task = NULL};
    if (slot == NULL || !xtc__state_is_of(XTC_LOAD(&slot->state, RELAXED), (uintptr_t)task)) {
        return xtc__fail(XTC_E_INVAL, __func__, "the task is NULL or has ended");
    }
    out->task = task;
    return XTC_OK;
}

int xtc_waker_wake(const xtc_waker_t *waker) {
    uint64_t token = waker != NULL ? (uintptr_t)waker->task : 0;
    struct xtc__task *task = xtc__task_find(token);

    if (task == NULL || !xtc__task_wake(task, token, 0)) {
        return xtc__fail(XTC_E_INVAL, __func__, "the waker is empty, or its task has ended");
    }
    return XTC_OK;
}

int xtc_task_park_on_timer(xtc_task_t *self, int64_t delay_ns) {
    struct xtc__task *task = xtc__current();

    if (task == NULL || task->kind != XTC__TASK_STACKLESS || xtc__task_handle(task) != self) {
        return xtc__fail(XTC_E_INVAL, __func__, "only a stackless task may call this, on itself");
    }
    xtc__timer_cancel_task(task);
    if (delay_ns != XTC_FOREVER) {
        xtc__timer_arm_task(XTC_LOAD(&task->loop, RELAXED), task, xtc__deadline_after(delay_ns));
    }
    return XTC_OK;
}
