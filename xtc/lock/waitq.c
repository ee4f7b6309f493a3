#include "xtc/lock/waitq.h"

#include "probes/probes.h"

void xtc__picks_wake(const struct xtc__picks *picks) {
    for (struct xtc__sleeper *sleeper = picks->first, *next; sleeper != NULL; sleeper = next) {
        struct xtc__wakeup wakeup;

        next = sleeper->next_picked;
        wakeup = xtc__waiter_grant(&sleeper->waiter, 1);
        xtc__wakeup_send(&wakeup);
    }
}

void xtc__waitq_unlock_and_wake_all(struct xtc__waitq *queue, uint32_t verdict) {
    struct xtc__picks picks = {0};

    for (struct xtc__sleeper *sleeper; (sleeper = xtc__waitq_first(queue)) != NULL;) {
        xtc__pick_out(&picks, sleeper, verdict);
    }
    xtc__waitq_unlock_and_wake(queue, &picks);
}

XTC_PROBE_SITE static void waitq_announce_start(const struct xtc__sleep_label *label,
                                                uint64_t task_id) {
    XTC_PROBE(LOCK_WAIT_START, label->lock, label->lock_kind, label->lock_mode, (uintptr_t)task_id);
    (void)label, (void)task_id;
}

XTC_PROBE_SITE static void waitq_announce_done(const struct xtc__sleep_label *label,
                                               uint64_t task_id) {
    XTC_PROBE(LOCK_WAIT_DONE, label->lock, label->lock_kind, label->lock_mode, (uintptr_t)task_id);
    (void)label, (void)task_id;
}

int xtc__waitq_sleep(struct xtc__waitq *queue, struct xtc__sleeper *sleeper,
                     const struct xtc__sleep_label *label, int64_t deadline_ns) {
    struct xtc__waiter *waiter = &sleeper->waiter;
    uint64_t task_id = waiter->task != NULL ? waiter->task->id : 0;
    int rc;

    sleeper->verdict = 0;
    XTC_STORE(&waiter->granted, 0, RELAXED);
    xtc__waitq_unlock(queue);
    if (label->lock_kind != 0) {
        waitq_announce_start(label, task_id);
    }
    xtc__wait_note(waiter->task, (uintptr_t)label);
    rc = xtc__waiter_wait(waiter, label->why, label->object, deadline_ns);
    if (label->lock_kind != 0) {
        waitq_announce_done(label, task_id);
    }
    if (XTC_LIKELY(rc == XTC_OK)) {
        return XTC_OK;
    }
    xtc__waitq_lock(queue);
    if (sleeper->verdict == 0) {
        xtc__list_remove(&waiter->link);
        return rc;
    }
    xtc__waitq_unlock(queue);
    (void)xtc__waiter_spin(waiter);
    return XTC_OK;
}

int xtc__sleep_fail(const char *call, const struct xtc__sleeper *sleeper, int rc) {
    if (rc == XTC_E_ABORTED) {
        return xtc__kill_land(call, sleeper->waiter.task);
    }
    return rc == XTC_E_DEADLK ? xtc__fail_stranded(call) : xtc__fail(rc, call, "timed out");
}

int xtc__give_way_holding(const char *call, struct xtc__task *task, void (*unref)(void *object),
                          void *object) {
    struct xtc__task *fiber = task->fiber != NULL ? task : NULL;
    struct xtc__guard guard = {0};
    int rc;

    xtc__guard_push(fiber, &guard, unref, object);
    rc = xtc__checkpoint_slow(call, task);
    xtc__guard_pop(fiber, &guard);
    if (rc != XTC_OK) {
        unref(object);
    }
    return rc;
}

int xtc__waitq_give_way(const char *call, struct xtc__task *task, struct xtc__waitq *queue,
                        void (*unref)(void *queue)) {
    xtc__waitq_ref(queue);
    return xtc__give_way_holding(call, task, unref, queue);
}
