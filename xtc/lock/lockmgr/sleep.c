/*
 * A request that must wait.
 *
 * Only a new wait can close a cycle, and only if its locker holds something. So each such wait owes
 * one deadlock check: at once, or after the interval if nobody has run one since it was queued.
 * It stays queued while it runs the check, and may be picked meanwhile.
 */
#include "xtc/lock/lockmgr/sleep.h"

#include "xtc/lock/lockmgr/deadlock.h"
#include "xtc/lock/lockmgr/grant.h"
#include "xtc/lock/lockmgr/locker.h"

/* How many holds, and how many waits, inspection looks at for one sleep. */
enum { LM_PEEK_MAX = 256 };

/* What inspection finds from a sleep's label. */
struct lm_sleep_note {
    struct xtc__sleep_label label;
    const struct xtc__lm_target *target;
    const struct xtc__sleeper *sleeper;
};

/* Starts with the lock. True: the wait was picked, and the lock is released. */
static bool lm_check_as_waiter(xtc_lockmgr_t *mgr, struct xtc__waitq *queue,
                               struct xtc__sleeper *sleeper) {
    xtc__waitq_unlock(queue);
    (void)xtc__lm_break_cycles(mgr);
    xtc__waitq_lock(queue);
    if (sleeper->verdict == 0) {
        return false;
    }
    xtc__waitq_unlock(queue);
    (void)xtc__waiter_spin(&sleeper->waiter);
    return true;
}

/* As xtc__waitq_sleep(), with the check that the wait owes. */
static int lm_sleep_and_check(xtc_lockmgr_t *mgr, const struct xtc__lm_target *target,
                              unsigned mode, struct xtc__sleeper *sleeper, int64_t deadline_ns) {
    const struct lm_sleep_note note = {{XTC__WHY_LOCKMGR, (uintptr_t)mgr, XTC__LOCK_LOCKMGR,
                                        (int)mode, (uintptr_t)target->name.bytes},
                                       target,
                                       sleeper};
    struct xtc__waitq *queue = &target->partition->queue;
    bool owes_check = mgr->detect_mode != XTC_LOCK_DETECT_NONE &&
                      xtc__lm_locker_n_holds(mgr, target->locker) != 0;

    if (owes_check && mgr->detect_mode == XTC_LOCK_DETECT_PERIODIC) {
        int64_t check_ns = xtc__deadline_after(mgr->detect_interval_ns);
        uint64_t n_checks = mgr->n_checks;

        owes_check = check_ns < deadline_ns;
        if (owes_check) {
            int rc = xtc__waitq_sleep(queue, sleeper, &note.label, check_ns);

            if (rc != XTC_E_AGAIN) {
                return rc;
            }
            xtc__list_append(&queue->sleepers, &sleeper->waiter.link);
            owes_check = mgr->n_checks == n_checks;
        }
    }
    if (owes_check && lm_check_as_waiter(mgr, queue, sleeper)) {
        return XTC_OK;
    }
    return xtc__waitq_sleep(queue, sleeper, &note.label, deadline_ns);
}

static int lm_result_of(const char *call, uint32_t verdict) {
    switch (verdict) {
    case XTC__LM_GRANTED:
        return XTC_OK;
    case XTC__LM_VICTIM:
        return xtc__fail(XTC_E_DEADLK, call, "the locker was chosen to break a deadlock");
    case XTC__LM_FAILED:
        return xtc__fail(XTC_E_ABORTED, call, "the locker was failed or freed while it waited");
    default:
        return xtc__lm_fail_destroyed(call);
    }
}

int xtc__lm_sleep(const char *call, xtc_lockmgr_t *mgr, const struct xtc__lm_target *target,
                  unsigned mode, struct xtc__list *before, int64_t timeout_ns) {
    struct xtc__lm_partition *partition = target->partition;
    struct xtc__lm_wait *wait = &target->locker->wait;
    struct xtc__lm_dues dues = {0};
    struct xtc__sleeper self = {0};
    bool was_waiting = false;
    int rc;

    if (!xtc__waiter_init(&self.waiter)) {
        xtc__waitq_unlock(&partition->queue);
        return xtc__fail_cannot_wait(call);
    }
    /* Acquire: pairs with the end of its last wait. */
    if (!XTC_CAS(&target->locker->is_waiting, &was_waiting, true, ACQUIRE)) {
        xtc__waitq_unlock(&partition->queue);
        return xtc__lm_fail_waiting(call);
    }
    *wait = (struct xtc__lm_wait){.object = target->object,
                                  .mode = mode,
                                  .partition = partition,
                                  .sleeper = &self,
                                  .own = target->own,
                                  .spare = xtc__lm_hold_take(partition, self.waiter.task)};
    xtc__lm_wait_start(wait, before);
    xtc__lm_ref(mgr);
    rc = lm_sleep_and_check(mgr, target, mode, &self, xtc__deadline_after(timeout_ns));
    if (rc != XTC_OK) {
        partition->n_timeouts += rc == XTC_E_AGAIN;
        xtc__lm_wait_end(wait, &dues);
        xtc__lm_promote(mgr, target->object, &dues);
        xtc__lm_unlock_and_pay(partition, &dues);
    }
    xtc__lm_unref(mgr);
    return rc == XTC_OK ? lm_result_of(call, self.verdict) : xtc__sleep_fail(call, &self, rc);
}

/* A locker may have been handed on since it took the lock. */
static uint64_t lm_peek_holder(const struct xtc__lm_hold *hold) {
    uint64_t user_id = XTC_PEEK(&hold->locker->user_id);

    return user_id < XTC__LM_FAILING ? user_id : hold->task_id;
}

static int lm_peek_wait(const xtc_lockmgr_t *mgr, const struct xtc__lm_wait *wait, uint64_t *out,
                        int cap) {
    const struct xtc__list *holds = &wait->object->holds;
    struct xtc__list *node = holds->next;
    int count = 0;

    for (int n = 0; node != holds && n < LM_PEEK_MAX && count < cap; n++, node = node->next) {
        const struct xtc__lm_hold *hold = XTC_CONTAINER_OF(node, struct xtc__lm_hold, in_object);

        if (hold != wait->own && (hold->modes & mgr->blocked_by[wait->mode]) != 0) {
            out[count++] = lm_peek_holder(hold);
        }
    }
    node = wait->object->waits.next;
    for (int n = 0; node != &wait->in_object && n < LM_PEEK_MAX && count < cap;
         n++, node = node->next) {
        const struct xtc__lm_wait *ahead = xtc__lm_wait_in_object(node);
        const struct xtc__task *task = ahead->sleeper->waiter.task;
        bool is_listed =
            ahead->own != NULL && (ahead->own->modes & mgr->blocked_by[wait->mode]) != 0;

        if (!is_listed && (xtc__lm_clashes(mgr, wait->mode) & 1U << ahead->mode) != 0) {
            out[count++] = task != NULL ? task->id : 0;
        }
    }
    return count;
}

int xtc__lm_peek_blockers(const struct xtc__sleep_label *label, uint64_t *out, int cap) {
    const struct lm_sleep_note *note = (const struct lm_sleep_note *)(const void *)label;
    xtc__spinlock_t *lock = &note->target->partition->queue.lock;
    int count = 0;

    if (!xtc__spin_try_out_of_order(lock)) {
        return -1;
    }
    if (note->sleeper->verdict == 0) {
        count = lm_peek_wait((const xtc_lockmgr_t *)label->object, &note->target->locker->wait, out,
                             cap);
    }
    xtc__spin_unlock_out_of_order(lock);
    return count;
}
