#include "xtc/sched/wait.h"

#include <xtc_adapter.h>

#include "xtc/base/text.h"
#include "xtc/sched/locals.h"
#include "xtc/sched/stranded.h"

int xtc__fail_cannot_wait(const char *call) {
    return xtc__fail(XTC_E_INVAL, call,
                     "it would have to wait, which a stackless task or a timer callback cannot");
}

int xtc__wait_fail(const char *call, int rc) {
    XTC_ASSERT(rc == XTC_E_ABORTED || rc == XTC_E_AGAIN || rc == XTC_E_DEADLK);
    if (rc == XTC_E_ABORTED) {
        return xtc__abort_deliver(call, xtc__current());
    }
    return rc == XTC_E_DEADLK ? xtc__fail_stranded(call) : xtc__fail(rc, call, "timed out");
}

/*
 * Ends a wait on a grant, or when `is_ready` says so. It returns true only with the state word
 * locked, because locking the word is what clears MAIL_WANTED, and that must not stay set after the
 * wait.
 */
static bool wait_is_granted_or_ready(void *arg, bool is_locked) {
    struct xtc__waiter *waiter = arg;

    return is_locked && (xtc__wait_is_granted(waiter, true) || waiter->wait.ops->is_ready(waiter));
}

XTC_NOINLINE static int wait_until_granted_or_ready(struct xtc__waiter *waiter,
                                                    int64_t deadline_ns) {
    struct xtc__park_plan plan = xtc__wait_plan(waiter, xtc__wait_kinds[waiter->wait.kind].reason);

    plan.wants_mail = waiter->wait.ops->wants_mail;
    plan.is_over = wait_is_granted_or_ready;
    return xtc__park(waiter->task, plan, deadline_ns);
}

static int wait_on_futex(uint32_t *granted, int64_t deadline_ns) {
    const struct xtc__seam *seam = xtc__this_seam();

    while (XTC_LOAD(granted, ACQUIRE) == 0) {
        if (deadline_ns != XTC_NEVER && seam->clock_mono() >= deadline_ns) {
            return XTC_E_AGAIN;
        }
        seam->futex_wait(granted, 0, deadline_ns);
    }
    xtc__tsan_acquire(granted);
    return XTC_OK;
}

XTC_NOINLINE static int wait_as_thread(struct xtc__waiter *waiter, int64_t deadline_ns) {
    uint8_t reason = xtc__wait_kinds[waiter->wait.kind].reason;

    XTC_ASSERT(XTC_THREAD(loop) == NULL && xtc__no_lock_held());
    return xtc__park_reasons[reason].ended_by == XTC__ENDED_BY_TASK && deadline_ns == XTC_NEVER &&
                   xtc__thread_may_be_stranded()
               ? xtc__wait_unless_stranded(&waiter->granted)
               : wait_on_futex(&waiter->granted, deadline_ns);
}

static void wait_despite_aborts(struct xtc__waiter *waiter, bool (*is_over)(void *, bool)) {
    struct xtc__park_plan plan = xtc__wait_plan(waiter, xtc__wait_kinds[waiter->wait.kind].reason);

    plan.ignores_kills = plan.ignores_deadline = true;
    plan.is_over = is_over;
    (void)xtc__park(waiter->task, plan, XTC_NEVER);
}

void xtc__wait_uninterruptibly(struct xtc__waiter *waiter) {
    if (waiter->task != NULL) {
        wait_despite_aborts(waiter, xtc__wait_is_granted);
    } else {
        (void)wait_on_futex(&waiter->granted, XTC_NEVER);
    }
}

static bool wait_is_granted_or_forced(void *arg, bool is_locked) {
    const struct xtc__waiter *waiter = arg;

    return xtc__wait_is_granted(arg, is_locked) ||
           (XTC_PEEK(&waiter->task->state) & XTC__STATE_KILL_FORCED) != 0;
}

bool xtc__wait_unless_forced(struct xtc__waiter *waiter) {
    wait_despite_aborts(waiter, wait_is_granted_or_forced);
    return xtc__wait_is_granted(waiter, false);
}

XTC_NOINLINE bool xtc__wait_give_up(struct xtc__waiter *waiter) {
    const struct xtc__wait_ops *ops = waiter->wait.ops;

    if (xtc__waiter_claim(waiter) &&
        (ops == NULL || ops->withdraw == NULL || ops->withdraw(waiter))) {
        return true;
    }
    xtc__wait_uninterruptibly(waiter);
    return false;
}

int xtc__wait(struct xtc__waiter *waiter, int64_t deadline_ns) {
    const struct xtc__wait_ops *ops = waiter->wait.ops;
    int rc;

    XTC_ASSERT((size_t)waiter->wait.kind < xtc__n_wait_kinds);
    if (XTC_UNLIKELY(waiter->task == NULL)) {
        rc = wait_as_thread(waiter, deadline_ns);
    } else if (ops != NULL && XTC_UNLIKELY(ops->is_ready != NULL)) {
        rc = wait_until_granted_or_ready(waiter, deadline_ns);
    } else {
        rc = xtc__park(waiter->task,
                       xtc__wait_plan(waiter, xtc__wait_kinds[waiter->wait.kind].reason),
                       deadline_ns);
    }
    return XTC_LIKELY(rc == XTC_OK) || !xtc__wait_give_up(waiter) ? XTC_OK : rc;
}

void xtc__wakeup_send(const struct xtc__wakeup *wakeup) {
    if (wakeup->task != NULL) {
        (void)xtc__task_wake(wakeup->task, wakeup->task_id, 0);
    } else if (wakeup->thread_word != NULL) {
        const struct xtc__seam *seam = wakeup->seam != NULL ? wakeup->seam : &xtc__real_seam;

        if (xtc__seam_may_touch(seam)) {
            seam->futex_wake(wakeup->thread_word);
        }
    }
}

const char *xtc_wait_label(const char *label) {
    struct xtc__task *task = xtc__current_fiber();
    struct xtc__locals *locals = task == NULL    ? NULL
                                 : label == NULL ? task->locals
                                                 : xtc__locals_of(__func__, task);
    const char *earlier = locals != NULL ? locals->wait_label : NULL;

    if (locals != NULL) {
        locals->wait_label = label;
    }
    return earlier;
}

const char *xtc__wait_label_of(const struct xtc__task *task, xtc_waits_for_t kind) {
    return task->locals != NULL &&
                   (kind == XTC_WAITS_FD || kind == XTC_WAITS_SELECT || kind == XTC_WAITS_POOL)
               ? task->locals->wait_label
               : NULL;
}

/* A select that only tasks can end keeps its own description, since it may be part of a deadlock.
 */
static void wait_apply_label(const struct xtc__task *task, xtc_proc_detail_t *out) {
    if (xtc__wait_label_of(task, out->waits_for) != NULL &&
        (out->n_blockers == 0 || out->blockers[0] == XTC_PID_NONE)) {
        out->waits_for = XTC_WAITS_LABELLED;
        out->wait_object = out->n_blockers = 0;
        out->wait_text[0] = '\0';
        xtc__text_add(out->wait_text, sizeof out->wait_text, task->locals->wait_label);
    }
}

bool xtc__wait_describe(const struct xtc__task *task, xtc_proc_detail_t *out) {
    const struct xtc__wait_desc *wait;

    out->has_timeout = xtc__timer_is_armed(&task->timer);
    if (task->kind == XTC__TASK_STACKLESS) {
        int fd = task->locals != NULL ? task->locals->awaited_fd - 1 : -1;

        out->waits_for = fd >= 0 ? XTC_WAITS_FD : XTC_WAITS_WAKE;
        out->wait_object = fd >= 0 ? (uint64_t)fd : 0;
        return true;
    }
    out->waits_for = (xtc_waits_for_t)task->wait_kind;
    if (out->waits_for == XTC_WAITS_MESSAGE) {
        return true;
    }
    wait = &task->fiber->waiter->wait;
    if (task->fiber->waiter->is_untimed && xtc__deadline_in_force(task) == XTC_NEVER) {
        out->has_timeout = false;
    }
    if (xtc__wait_kinds[wait->kind].subject == XTC__SUBJECT_TASK) {
        out->wait_object = out->blockers[out->n_blockers++] = wait->peer;
    } else if (xtc__wait_kinds[wait->kind].subject != XTC__SUBJECT_NONE) {
        out->wait_object = wait->object;
    }
    if (wait->ops != NULL && wait->ops->describe != NULL &&
        !wait->ops->describe(task->fiber->waiter, out)) {
        return false;
    }
    wait_apply_label(task, out);
    return true;
}

int xtc_proc_sleep(int64_t ns) {
    struct xtc__waiter waiter;
    int rc;

    if (!xtc__waiter_init(&waiter)) {
        return xtc__has_expired(ns) ? XTC_OK : xtc__fail_cannot_wait(__func__);
    }
    rc = waiter.task != NULL ? xtc__checkpoint(__func__, waiter.task) : XTC_OK;
    if (rc != XTC_OK) {
        return rc;
    }
    if (!xtc__has_expired(ns)) {
        waiter.wait = (struct xtc__wait_desc){.kind = XTC_WAITS_SLEEP};
        rc = xtc__wait(&waiter, xtc__deadline_after(ns));
    } else if (waiter.task != NULL) {
        xtc__fiber_yield_to_all(waiter.task);
    }
    if (waiter.task != NULL && (rc == XTC_E_ABORTED || xtc__kill_is_due(waiter.task))) {
        return xtc__abort_deliver(__func__, waiter.task);
    }
    return XTC_OK;
}
