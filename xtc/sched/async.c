/*
 * A fiber's result is *owed* while its `awaitable_id` is set, and the task is not reaped during
 * that time. Taking the result or detaching the task clears that field, under `result_lock`. If the
 * fiber has already finished, whoever clears the field reaps it. Otherwise the fiber reaps itself
 * when it finishes. A finished task keeps its result in `arg`.
 */
#include "xtc/sched/async.h"

#include "xtc/base/text.h"
#include "xtc/sched/wait.h"

struct xtc__awaiter {
    struct xtc__waiter waiter;
    intptr_t result;
    int status;
};

static void async_main(struct xtc__task *task) {
    if (xtc__fiber_loop_is_finishing(task)) {
        xtc__fiber_exit(task, XTC_E_ABORTED);
    }
    task->arg = (void *)task->fn.async(task->arg);
}

/* The `awaiter` of a task that has finished, and keeps its result for a later xtc_await(). */
static struct xtc__awaiter async_has_result;

static void async_copy_result(const struct xtc__task *task, struct xtc__awaiter *awaiter) {
    awaiter->result = (intptr_t)task->arg;
    awaiter->status = task->exit_reason;
}

static void async_finish(struct xtc__task *task) {
    struct xtc__wakeup wakeup = {0};
    bool kept;

    if (XTC_LOAD(&task->awaitable_id, ACQUIRE) == 0) {
        xtc__task_reap(task);
        return;
    }
    xtc__task_retire(task);
    xtc__spin_lock(&task->result_lock, XTC__RANK_TASK);
    if (task->awaiter != NULL) {
        async_copy_result(task, task->awaiter);
        wakeup = xtc__waiter_grant(&task->awaiter->waiter, 1);
        task->awaiter = NULL;
        XTC_STORE(&task->awaitable_id, 0, RELEASE);
    }
    kept = XTC_LOAD(&task->awaitable_id, RELAXED) != 0;
    task->awaiter = kept ? &async_has_result : NULL;
    xtc__spin_unlock(&task->result_lock, XTC__RANK_TASK);
    xtc__wakeup_send(&wakeup);
    if (!kept) {
        xtc__task_reap_retired(task);
    }
}

static void async_describe(const struct xtc__task *task, char *line, size_t cap) {
    xtc__text_add(line, cap, "fiber ");
    xtc__text_add_number(line, cap, task->id);
}

static const struct xtc__fiber_class async_class = {
    .main = async_main,
    .finish = async_finish,
    .describe = async_describe,
};

int xtc_async(xtc_loop_t *loop, xtc_async_fn fn, void *arg, xtc_task_t **out) {
    struct xtc__task *task;
    int rc;

    if (loop == NULL || fn == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the loop or the function is NULL");
    }
    rc = xtc__fiber_make(__func__, loop, XTC__TASK_ASYNC, &async_class, 0, &task);
    if (rc != XTC_OK) {
        return rc;
    }
    task->fn.async = fn;
    task->awaiter = NULL;
    task->arg = arg;
    rc = xtc__task_admit(__func__, task);
    if (rc != XTC_OK) {
        xtc__fiber_free(task);
        return rc;
    }
    if (out != NULL) {
        XTC_STORE(&task->awaitable_id, task->id, RELEASE);
        *out = xtc__task_handle(task);
    }
    xtc__task_start(task);
    return XTC_OK;
}

/*
 * Returns the task with its `result_lock` held, if its result is owed and nobody is awaiting it.
 * Otherwise returns NULL, and sets the last error of `call`.
 */
static struct xtc__task *async_lock(const char *call, uint64_t token) {
    struct xtc__task *task = xtc__task_find(token);
    bool awaited = false;

    if (task != NULL) {
        xtc__spin_lock(&task->result_lock, XTC__RANK_TASK);
        if (XTC_LOAD(&task->awaitable_id, ACQUIRE) == token) {
            awaited = task->awaiter != NULL && task->awaiter != &async_has_result;
            if (!awaited) {
                return task;
            }
        }
        xtc__spin_unlock(&task->result_lock, XTC__RANK_TASK);
    }
    (void)xtc__fail(XTC_E_INVAL, call,
                    awaited ? "someone else is awaiting this task"
                            : "this task is not from xtc_async, or its result is gone");
    return NULL;
}

/*
 * Marks the result as no longer owed. The caller holds `result_lock`, and this releases it. Returns
 * true if the task has finished, in which case the caller must reap it.
 */
static bool async_release_result(struct xtc__task *task) {
    bool had_result = task->awaiter == &async_has_result;

    task->awaiter = NULL;
    XTC_STORE(&task->awaitable_id, 0, RELEASE);
    xtc__spin_unlock(&task->result_lock, XTC__RANK_TASK);
    return had_result;
}

static bool async_withdraw(struct xtc__waiter *waiter) {
    struct xtc__task *task = xtc__task_find(waiter->wait.peer);
    bool is_in_time;

    xtc__spin_lock(&task->result_lock, XTC__RANK_TASK);
    is_in_time = XTC_LOAD(&waiter->granted, RELAXED) == 0;
    if (is_in_time) {
        task->awaiter = NULL;
    }
    xtc__spin_unlock(&task->result_lock, XTC__RANK_TASK);
    return is_in_time;
}

/* Waits for the task's result. The caller holds `result_lock`, and this releases it. */
static int async_wait(struct xtc__task *task, uint64_t token, struct xtc__awaiter *awaiter) {
    static const struct xtc__wait_ops ops = {.withdraw = async_withdraw};
    int rc;

    task->awaiter = awaiter;
    xtc__spin_unlock(&task->result_lock, XTC__RANK_TASK);
    awaiter->waiter.wait = (struct xtc__wait_desc){XTC_WAITS_EXIT, &ops, (uintptr_t)token, token};
    rc = xtc__wait(&awaiter->waiter, XTC_NEVER);
    return rc == XTC_OK ? XTC_OK : xtc__wait_fail("xtc_await", rc);
}

int xtc_await(xtc_task_t *task, intptr_t *result) {
    uint64_t token = (uintptr_t)task;
    struct xtc__awaiter awaiter = {0};
    bool can_wait = xtc__waiter_init(&awaiter.waiter);
    struct xtc__task *self = awaiter.waiter.task;
    int rc = self != NULL ? xtc__checkpoint(__func__, self) : XTC_OK;
    struct xtc__task *target;

    if (rc != XTC_OK) {
        return rc;
    }
    if (self != NULL && self->id == token) {
        return xtc__fail(XTC_E_DEADLK, __func__, "a fiber cannot await itself");
    }
    target = async_lock(__func__, token);
    if (target == NULL) {
        return XTC_E_INVAL;
    }
    if (target->awaiter == &async_has_result) {
        async_copy_result(target, &awaiter);
        (void)async_release_result(target);
        xtc__task_reap_retired(target);
    } else if (!can_wait) {
        xtc__spin_unlock(&target->result_lock, XTC__RANK_TASK);
        return xtc__fail_cannot_wait(__func__);
    } else {
        rc = async_wait(target, token, &awaiter);
    }
    if (rc == XTC_OK && awaiter.status != XTC_OK) {
        return xtc__fail(awaiter.status, __func__,
                         "the fiber was ended by its loop's finish, or could get no stack");
    }
    if (rc == XTC_OK && result != NULL) {
        *result = awaiter.result;
    }
    return rc;
}

int xtc_task_detach(xtc_task_t *task) {
    struct xtc__task *target = async_lock(__func__, (uintptr_t)task);

    if (target == NULL) {
        return XTC_E_INVAL;
    }
    if (async_release_result(target)) {
        xtc__task_reap_retired(target);
    }
    return XTC_OK;
}

void xtc__async_drop_results(struct xtc_loop *loop) {
    for (unsigned turn = 0;;) {
        struct xtc__task *task = NULL;
        bool ours = false;

        xtc__spin_lock(&loop->owned.lock, XTC__RANK_OWNED);
        if (!xtc__list_empty(&loop->owned.tasks)) {
            task = XTC_CONTAINER_OF(loop->owned.tasks.next, struct xtc__task, owned_link);
            xtc__spin_lock(&task->result_lock, XTC__RANK_TASK);
            ours = async_release_result(task);
        }
        xtc__spin_unlock(&loop->owned.lock, XTC__RANK_OWNED);
        if (task == NULL) {
            return;
        }
        if (ours) {
            xtc__task_reap_retired(task);
        } else {
            loop->seam->relax(turn++); /* another thread took the result and is reaping it */
        }
    }
}
