#include "xtc/sched/wait.h"

#include <xtc_proc.h>

bool xtc__waiter_init(struct xtc__waiter *waiter) {
    waiter->task = xtc__current_fiber();
    waiter->granted = 0;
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

static int wait_as_thread(uint32_t *granted, int64_t deadline_ns) {
    const struct xtc__seam *seam = xtc__this_seam();

    while (XTC_LOAD(granted, ACQUIRE) == 0) {
        if (deadline_ns != XTC_NEVER && seam->clock_mono() >= deadline_ns) {
            return XTC_E_AGAIN;
        }
        seam->futex_wait(granted, 0, deadline_ns);
    }
    return XTC_OK;
}

static int wait_as_fiber(struct xtc__task *task, const uint32_t *granted, enum xtc__why why,
                         uintptr_t object, int64_t deadline_ns) {
    bool timed = deadline_ns != XTC_NEVER;
    int rc = XTC_OK;

    if (timed) {
        xtc__timer_arm_task(XTC_LOAD(&task->loop, RELAXED), task, deadline_ns);
    }
    /* Acquire: pairs with the granter's store, after it wrote what it hands over. */
    while (rc == XTC_OK && XTC_LOAD(granted, ACQUIRE) == 0) {
        /* The lock shows us what any earlier waker did, so its NOTIFIED has served its purpose. */
        uint64_t state = xtc__state_lock(&task->state) & ~XTC__STATE_NOTIFIED;
        bool has_grant = XTC_LOAD(granted, ACQUIRE) != 0;

        rc = has_grant ? XTC_OK : xtc__wait_verdict(task, state, timed);
        if (has_grant || rc != XTC_OK) {
            xtc__state_unlock(&task->state, state);
        } else {
            xtc__park_label(task, why, object, timed);
            xtc__fiber_park(task, state);
        }
    }
    if (timed) {
        xtc__timer_cancel_task(task);
    }
    return rc;
}

/* Time, the kernel and the pool end their waits by themselves. A simulation finds its own hangs. */
XTC_NOINLINE static int wait_as_thread_for(uint32_t *granted, enum xtc__why why,
                                           int64_t deadline_ns) {
    bool needs_other_thread = why != XTC__WHY_SLEEP && why != XTC__WHY_FD && why != XTC__WHY_AIO &&
                              why != XTC__WHY_BLOCKING;

    return needs_other_thread && deadline_ns == XTC_NEVER && xtc__this_sim() == NULL
               ? xtc__wait_unless_stranded(granted)
               : wait_as_thread(granted, deadline_ns);
}

int xtc__waiter_wait(struct xtc__waiter *waiter, enum xtc__why why, uintptr_t object,
                     int64_t deadline_ns) {
    if (waiter->task == NULL) {
        return wait_as_thread_for(&waiter->granted, why, deadline_ns);
    }
    return wait_as_fiber(waiter->task, &waiter->granted, why, object, deadline_ns);
}

void xtc__waiter_outlast(struct xtc__waiter *waiter, enum xtc__why why, uintptr_t object) {
    struct xtc__task *task = waiter->task;

    if (task == NULL) {
        (void)wait_as_thread(&waiter->granted, XTC_NEVER);
        return;
    }
    while (XTC_LOAD(&waiter->granted, ACQUIRE) == 0) {
        uint64_t state = xtc__state_lock(&task->state) & ~XTC__STATE_NOTIFIED;

        if (XTC_LOAD(&waiter->granted, ACQUIRE) != 0) {
            xtc__state_unlock(&task->state, state);
        } else {
            xtc__park_label(task, why, object, false);
            xtc__fiber_park(task, state);
        }
    }
}

uint32_t xtc__waiter_spin(const struct xtc__waiter *waiter) {
    uint32_t granted;

    for (unsigned turn = 0; (granted = XTC_LOAD(&waiter->granted, ACQUIRE)) == 0; turn++) {
        xtc__this_seam()->relax(turn);
    }
    return granted;
}

void xtc__wakeup_send(const struct xtc__wakeup *wakeup) {
    if (wakeup->task != NULL) {
        (void)xtc__task_wake(wakeup->task, wakeup->task_id, 0);
    } else if (wakeup->thread_word != NULL) {
        const struct xtc__seam *seam = wakeup->seam != NULL ? wakeup->seam : &xtc__real_seam;

        if (xtc__seam_crossed(seam)) {
            seam->futex_wake(wakeup->thread_word);
        }
    }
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
        (void)xtc__waiter_wait(&waiter, XTC__WHY_SLEEP, 0, xtc__deadline_after(ns));
    } else if (waiter.task != NULL) {
        xtc__fiber_yield(waiter.task);
    }
    if (waiter.task != NULL && xtc__kill_is_due(waiter.task)) {
        return xtc__kill_land(__func__, waiter.task);
    }
    return XTC_OK;
}
