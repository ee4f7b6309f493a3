/*
 * Only a new wait can close a cycle, and only if its locker holds something. So each such wait is
 * responsible for one deadlock check. Depending on the manager's detection mode, it runs the check
 * at once, or after the interval if nobody else has run one since it was queued. It stays queued
 * while it runs the check, and may be granted meanwhile.
 *
 * A grant is taken back if its waiter does not run in time (xtc/lock/handoff.h). The waiter then
 * makes its request again, from the back of the object's queue.
 */
#include "xtc/lock/lockmgr/sleep.h"

#include "xtc/lock/lockmgr/deadlock.h"
#include "xtc/lock/lockmgr/grant.h"
#include "xtc/lock/lockmgr/locker.h"
#include "xtc/lock/lockmgr/ties.h"
#include "xtc/sched/record/history.h"

/* Inspection examines at most this many holds, and this many waits, to find a wait's blockers. */
enum { LM_PEEK_MAX = 256 };

/* A waiting request, on its caller's stack. */
struct lm_sleeper {
    struct xtc__contender contender;
    xtc_lockmgr_t *mgr;
    const struct xtc__lm_target *target;
    xtc_locker_t token;
    unsigned mode;
    struct xtc__lm_chain *garbage; /* left when its offer was taken back; the sleeper frees it */
};

/*
 * Returns the hold that was offered to a sleeper. Returns NULL if another caller has since used or
 * failed the locker, in which case the offer can no longer be taken back.
 */
static struct xtc__lm_hold *lm_unclaimed_hold(const struct lm_sleeper *sleeper) {
    const struct xtc__lm_target *target = sleeper->target;
    struct xtc__lm_object *object = xtc__lm_object_find(target->partition, &target->name);
    struct xtc__lm_hold *hold =
        object != NULL ? xtc__lm_hold_find(target->partition, object, target->locker) : NULL;

    return hold != NULL && hold->modes == 1U << sleeper->mode &&
                   xtc__lm_locker_is(target->locker, sleeper->token) &&
                   xtc__lm_is_user(target->locker, sleeper->contender.sleeper.waiter.task)
               ? hold
               : NULL;
}

static void lm_take_back(struct xtc__waitq *queue, struct xtc__contender *contender,
                         struct xtc__wake_list *wakes) {
    struct lm_sleeper *sleeper = (struct lm_sleeper *)contender;
    struct xtc__lm_partition *partition = sleeper->target->partition;
    struct xtc__lm_hold *hold = lm_unclaimed_hold(sleeper);
    struct xtc__lm_deferred deferred = {*wakes, NULL};

    xtc__handoff_give(queue, contender, XTC__CONTENDER_FINISHED,
                      hold != NULL ? XTC__LM_PASSED_OVER : XTC__LM_GRANTED, &deferred.wakes);
    if (hold != NULL) {
        xtc__lm_hold_end(sleeper->mgr, partition, hold, &deferred);
        partition->n_acquires--;
        partition->n_releases--;
    }
    *wakes = deferred.wakes;
    sleeper->garbage = deferred.garbage;
}

/* Each change to an object makes its own grants, so `serve` has only to alert the leaders. */
static const struct xtc__handoff_rules lm_rules = {xtc__handoff_alert_leaders, lm_take_back};

void xtc__lm_poll_and_unlock(struct xtc__lm_partition *partition) {
    struct xtc__wake_list wakes = {0};

    xtc__handoff_poll(&partition->queue, &lm_rules, &wakes);
    xtc__waitq_unlock_and_wake(&partition->queue, &wakes);
}

/* Waits as xtc__handoff_wait() does, and runs the deadlock check if this wait has to. */
static int lm_sleep_and_check(struct lm_sleeper *self, int64_t deadline_ns) {
    xtc_lockmgr_t *mgr = self->mgr;
    struct xtc__waitq *queue = &self->target->partition->queue;
    bool owes_check = mgr->detect_mode != XTC_LOCK_DETECT_NONE &&
                      xtc__lm_locker_n_holds(mgr, self->target->locker) != 0;

    self->contender.sleeper.waiter.is_untimed = deadline_ns == XTC_NEVER;
    if (owes_check && mgr->detect_mode == XTC_LOCK_DETECT_PERIODIC) {
        int64_t check_ns = xtc__deadline_after(mgr->detect_interval_ns);
        uint64_t n_checks = mgr->n_checks;

        owes_check = check_ns < deadline_ns;
        if (owes_check) {
            int rc = xtc__handoff_wait(queue, &self->contender, &lm_rules, check_ns);

            if (rc != XTC_E_AGAIN) {
                return rc;
            }
            owes_check = mgr->n_checks == n_checks;
        }
    }
    if (owes_check) {
        xtc__waitq_unlock(queue);
        (void)xtc__lm_break_cycles(mgr);
        xtc__waitq_lock(queue);
    }
    return xtc__handoff_wait(queue, &self->contender, &lm_rules, deadline_ns);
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

/*
 * A request that has been passed over is in no queue, so a destroy or a failure of its locker does
 * not reach it. This returns the verdict that it has missed, or XTC__LM_GRANTED if there is none.
 */
static enum xtc__lm_verdict lm_missed_verdict(const xtc_lockmgr_t *mgr,
                                              const struct xtc__lm_locker *locker,
                                              const struct xtc__lm_retry *retry) {
    if (XTC_LOAD(&mgr->destroyed, RELAXED)) {
        return XTC__LM_DESTROYED;
    }
    return XTC_LOAD(&locker->n_failures, RELAXED) != retry->n_failures ? XTC__LM_FAILED
                                                                       : XTC__LM_GRANTED;
}

/* Marks the locker as waiting, unless the request has to fail. */
static int lm_begin_wait(const char *call, struct lm_sleeper *self,
                         const struct xtc__lm_retry *retry) {
    struct xtc__lm_locker *locker = self->target->locker;
    int rc = lm_result_of(call, lm_missed_verdict(self->mgr, locker, retry));
    bool was_waiting = false;

    if (rc != XTC_OK) {
        return rc;
    }
    if (!xtc__waiter_init(&self->contender.sleeper.waiter)) {
        return xtc__fail_cannot_wait(call);
    }
    /* Acquire: pairs with xtc__lm_wait_end() for the locker's previous wait. */
    return XTC_CAS(&locker->is_waiting, &was_waiting, true, ACQUIRE) ? XTC_OK
                                                                     : xtc__lm_fail_waiting(call);
}

/*
 * Returns the task to name as a hold's holder. That is the locker's present user if it has one,
 * since the locker may have been handed on after it took the lock.
 */
static uint64_t lm_peek_holder(const struct xtc__lm_hold *hold) {
    uint64_t user_id = XTC_PEEK(&hold->locker->user_id);

    return user_id < XTC__LM_FAILING ? user_id : hold->task_id;
}

/* Lists the tasks whose holds or earlier waits block `wait`, and returns their number. */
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
        const struct xtc__task *task = ahead->contender->sleeper.waiter.task;
        bool is_listed =
            ahead->own != NULL && (ahead->own->modes & mgr->blocked_by[wait->mode]) != 0;

        if (!is_listed && (xtc__lm_clashes(mgr, wait->mode) & 1U << ahead->mode) != 0) {
            out[count++] = task != NULL ? task->id : 0;
        }
    }
    return count;
}

static bool lm_describe_wait(const struct xtc__waiter *waiter, xtc_proc_detail_t *out) {
    const struct lm_sleeper *self = (const struct lm_sleeper *)waiter;
    xtc__spinlock_t *lock = &self->target->partition->queue.lock;

    if (!xtc__spin_try_out_of_order(lock)) {
        return false;
    }
    if (self->contender.state == XTC__CONTENDER_WAITING) {
        out->n_blockers =
            lm_peek_wait(self->mgr, &self->target->locker->wait, out->blockers, XTC_BLOCKERS_MAX);
    }
    xtc__spin_unlock_out_of_order(lock);
    return true;
}

static const struct xtc__wait_ops lm_wait_ops = {.withdraw = xtc__waitq_withdraw,
                                                 .describe = lm_describe_wait};

int xtc__lm_sleep(const char *call, xtc_lockmgr_t *mgr, const struct xtc__lm_target *target,
                  unsigned mode, struct xtc__list *before, struct xtc__lm_retry *retry) {
    struct xtc__lm_partition *partition = target->partition;
    struct xtc__lm_wait *wait = &target->locker->wait;
    struct xtc__lm_deferred deferred = {0};
    struct lm_sleeper self = {
        .contender.n_passed = retry->n_passed,
        .contender.sleeper.waiter.wait = {XTC_WAITS_LOCKMGR, &lm_wait_ops, (uintptr_t)mgr, 0},
        .contender.sleeper.probe = {XTC__LOCK_LOCKMGR, (int)mode, (uintptr_t)target->name.bytes},
        .mgr = mgr,
        .target = target,
        .token = retry->token,
        .mode = mode,
    };
    struct xtc__sleeper *sleeper = &self.contender.sleeper;
    int64_t began_ns = xtc__history_clock(), waited_ns;
    int rc = lm_begin_wait(call, &self, retry);

    if (rc != XTC_OK) {
        xtc__waitq_unlock(&partition->queue);
        return rc;
    }
    *wait = (struct xtc__lm_wait){.object = target->object,
                                  .mode = mode,
                                  .partition = partition,
                                  .contender = &self.contender,
                                  .own = target->own,
                                  .spare = xtc__lm_hold_take(partition, sleeper->waiter.task)};
    xtc__lm_wait_start(wait, before);
    rc = lm_sleep_and_check(&self, retry->deadline_ns);
    xtc__handoff_leave(&partition->queue, &self.contender);
    deferred.garbage = self.garbage;
    if (rc != XTC_OK) {
        partition->n_timeouts += rc == XTC_E_AGAIN;
        xtc__lm_wait_end(wait, &deferred);
        xtc__lm_promote(mgr, target->object, &deferred);
    }
    xtc__handoff_alert(&partition->queue, &deferred.wakes);
    xtc__lm_unlock_and_run_deferred(partition, &deferred);
    waited_ns = began_ns != 0 ? xtc__history_clock() - began_ns : 0;
    if (waited_ns >= XTC__HISTORY_WAIT_MIN_NS) {
        xtc__history->waited((struct xtc__contended){XTC_WAITS_LOCKMGR, (uintptr_t)mgr, NULL},
                             waited_ns);
    }
    retry->n_passed = self.contender.n_passed;
    if (rc == XTC_OK && self.contender.result == XTC__LM_PASSED_OVER) {
        rc = lm_result_of(call, lm_missed_verdict(mgr, target->locker, retry));
        return rc == XTC_OK ? XTC__LM_ASK_AGAIN : rc;
    }
    return rc == XTC_OK ? lm_result_of(call, self.contender.result) : xtc__wait_fail(call, rc);
}
