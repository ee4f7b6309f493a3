#include "xtc/sched/wait.h"

#include <xtc_proc.h>

#include "xtc/sched/locals.h"
#include "xtc/sched/stranded.h"

bool xtc__waiter_init(struct xtc__waiter *waiter) {
    waiter->task = xtc__current_fiber();
    waiter->granted = 0;
    waiter->claim = XTC__CLAIM_NOT_NEEDED;
    waiter->is_untimed = false;
    if (XTC_LIKELY(waiter->task != NULL)) {
        return true;
    }
    waiter->seam = XTC_THREAD(seam);
    return XTC_THREAD(loop) == NULL;
}

int xtc__fail_cannot_wait(const char *call) {
    return xtc__fail(XTC_E_INVAL, call,
                     "it would have to wait, which a stackless task or a timer callback cannot");
}

int xtc__wait_fail(const char *call, int rc) {
    XTC_ASSERT(rc == XTC_E_ABORTED || rc == XTC_E_AGAIN || rc == XTC_E_DEADLK);
    if (rc == XTC_E_ABORTED) {
        return xtc__kill_deliver(call, xtc__current());
    }
    return rc == XTC_E_DEADLK ? xtc__fail_stranded(call) : xtc__fail(rc, call, "timed out");
}

/*
 * The acquire pairs with the store in xtc__waiter_grant(). The waiter therefore sees whatever the
 * source wrote for it before the grant.
 */
XTC_INLINE bool wait_is_granted(void *waiter, bool is_locked) {
    (void)is_locked;
    return XTC_LOAD(&((struct xtc__waiter *)waiter)->granted, ACQUIRE) != 0;
}

/*
 * Ends a wait on a grant or on mail. It returns true only with the state word locked, because
 * locking the word is what clears MAIL_WANTED, and that must not stay set after the wait.
 */
static bool wait_is_granted_or_has_mail(void *arg, bool is_locked) {
    struct xtc__waiter *waiter = arg;

    return is_locked && (wait_is_granted(waiter, true) || waiter->wait.ops->has_mail(waiter));
}

/* Plans the park of a fiber, and leaves the waiter where inspection will find it. */
static inline struct xtc__park_plan wait_plan(struct xtc__waiter *waiter) {
    XTC_ASSERT(waiter->wait.kind != XTC_WAITS_MESSAGE);
    waiter->task->fiber->waiter = waiter;
    return (struct xtc__park_plan){.kind = waiter->wait.kind,
                                   .object = waiter->wait.object,
                                   .reason = xtc__wait_kinds[waiter->wait.kind].reason,
                                   .is_over = wait_is_granted,
                                   .arg = waiter};
}

XTC_NOINLINE static int wait_as_fiber_or_for_mail(struct xtc__waiter *waiter, int64_t deadline_ns) {
    struct xtc__park_plan plan = wait_plan(waiter);

    plan.wants_mail = true;
    plan.is_over = wait_is_granted_or_has_mail;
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

void xtc__wait_uninterruptibly(struct xtc__waiter *waiter) {
    struct xtc__park_plan plan;

    if (waiter->task == NULL) {
        (void)wait_on_futex(&waiter->granted, XTC_NEVER);
        return;
    }
    plan = wait_plan(waiter);
    plan.ignores_kills = true;
    (void)xtc__park(waiter->task, plan, XTC_NEVER);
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
    } else if (ops != NULL && XTC_UNLIKELY(ops->has_mail != NULL)) {
        rc = wait_as_fiber_or_for_mail(waiter, deadline_ns);
    } else {
        rc = xtc__park(waiter->task, wait_plan(waiter), deadline_ns);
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
    out->has_timeout = out->has_timeout && !task->fiber->waiter->is_untimed;
    if (xtc__wait_kinds[wait->kind].subject == XTC__SUBJECT_TASK) {
        out->wait_object = out->blockers[out->n_blockers++] = wait->peer;
    } else if (xtc__wait_kinds[wait->kind].subject != XTC__SUBJECT_NONE) {
        out->wait_object = wait->object;
    }
    return wait->ops == NULL || wait->ops->describe == NULL ||
           wait->ops->describe(task->fiber->waiter, out);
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
        (void)xtc__wait(&waiter, xtc__deadline_after(ns));
    } else if (waiter.task != NULL) {
        xtc__fiber_yield(waiter.task);
    }
    if (waiter.task != NULL && xtc__kill_is_due(waiter.task)) {
        return xtc__kill_deliver(__func__, waiter.task);
    }
    return XTC_OK;
}
