/*
 * The condition variable. A waiter locks the condition's queue first, and the mutex's queue second.
 *
 * A signal is an offer (handoff.h). If it is taken back from a waiter whose loop is held, it cannot
 * simply go to the next waiter, which may have arrived after the signal. So it is turned into a
 * broadcast, which is always safe. The counter's `value` is 1 while such a broadcast is owed.
 */
#include "xtc/lock/counter.h"
#include "xtc/lock/lock.h"

int xtc_acond_create(xtc_acond_t **out) {
    return xtc__counter_create(__func__, 0, 0, out);
}

void xtc_acond_destroy(xtc_acond_t *cond) {
    xtc__counter_destroy(cond);
}

static void cond_serve(struct xtc__waitq *queue, struct xtc__wake_list *wakes) {
    if (xtc__counter_of(queue)->value != 0) {
        xtc__counter_of(queue)->value = 0;
        xtc__handoff_finish_all(queue, XTC__COUNTER_THROUGH, NULL, wakes);
    }
    xtc__handoff_alert(queue, wakes);
}

static void cond_take_back(struct xtc__waitq *queue, struct xtc__contender *contender,
                           struct xtc__wake_list *wakes) {
    (void)contender, (void)wakes;
    xtc__counter_of(queue)->value = 1;
}

static const struct xtc__counter_rules cond_rules = {{cond_serve, cond_take_back}, NULL};

/* Offers a signal to the first waiter. Call it with the queue's lock, which it releases. */
static int cond_signal(struct xtc__waitq *queue) {
    struct xtc__contender *first = xtc__handoff_first(queue);
    struct xtc__wake_list wakes = {0};

    if (first != NULL) {
        xtc__handoff_give(queue, first, XTC__CONTENDER_OFFERED, XTC__COUNTER_THROUGH, &wakes);
        xtc__handoff_alert(queue, &wakes);
    }
    xtc__waitq_unlock_and_wake(queue, &wakes);
    return XTC_OK;
}

int xtc_acond_signal(xtc_acond_t *cond) {
    struct xtc__counter *counter = xtc__counter_lock(__func__, cond);

    return counter != NULL ? cond_signal(&counter->queue) : XTC_E_INVAL;
}

int xtc_acond_broadcast(xtc_acond_t *cond) {
    struct xtc__counter *counter = xtc__counter_lock(__func__, cond);

    return counter != NULL ? xtc__counter_unlock(counter, true) : XTC_E_INVAL;
}

/* One call of xtc_acond_wait(). It holds a reference to both the counter and the mutex. */
struct cond_wait {
    struct xtc__counter *counter;
    struct xtc__lock *lock;
    bool owes_signal; /* it has received a signal, and has not got the mutex back */
};

/*
 * Drops the references of a wait, also if its fiber is ended. A waiter that was signalled but
 * failed to get the mutex back passes the signal on, so that it is not lost.
 */
static void cond_wait_over(void *arg) {
    struct cond_wait *wait = arg;

    if (wait->owes_signal) {
        xtc__waitq_lock(&wait->counter->queue);
        (void)cond_signal(&wait->counter->queue);
    }
    xtc__counter_unref(wait->counter);
    xtc__lock_unref(wait->lock);
}

/*
 * Releases the mutex, waits, and takes the mutex again unless the wait was ended by a kill. The
 * caller holds the condition's queue lock, so no signal is missed between the release and the wait.
 */
static int cond_sleep(const char *call, struct cond_wait *wait, struct xtc__counter_sleeper *self,
                      int64_t timeout_ns) {
    /* A caller that holds a poisoned mutex took it to repair it, and must retake it that way. */
    bool repairs = xtc__lock_owner_died(wait->lock, call) != 0;
    struct xtc__task *task = self->contender.sleeper.waiter.task;
    uint8_t scope = task != NULL ? task->scope : 0;
    int relocked;
    int rc;

    (void)xtc__lock_release(wait->lock, call);
    rc = xtc__counter_wait(call, wait->counter, self, timeout_ns, &cond_rules);
    if (rc == XTC_E_ABORTED) {
        return rc;
    }
    wait->owes_signal = rc == XTC_OK;
    /* The caller expects the mutex back after its deadline too, as it does after a timeout. */
    if (task != NULL) {
        task->scope &= (uint8_t)~XTC__SCOPE_DEADLINE;
    }
    relocked = repairs ? xtc__lock_acquire_to_repair(wait->lock, XTC_FOREVER, call)
                       : xtc__lock_acquire(wait->lock, XTC_FOREVER, true, call);
    if (task != NULL) {
        task->scope = scope;
    }
    wait->owes_signal = wait->owes_signal && relocked != XTC_OK;
    return relocked != XTC_OK ? relocked : rc;
}

int xtc_acond_wait(xtc_acond_t *cond, xtc_amutex_t *mutex, int64_t timeout_ns) {
    struct xtc__lock *lock = (struct xtc__lock *)(void *)mutex;
    struct cond_wait wait = {(struct xtc__counter *)(void *)cond, lock, false};
    struct xtc__counter_sleeper self;
    struct xtc__cleanup cleanup = {0};
    int rc;

    if (cond == NULL || mutex == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the condition variable or the mutex is NULL");
    }
    if (xtc__lock_own_hold(lock) == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the caller does not hold the mutex");
    }
    self.can_wait = xtc__waiter_init(&self.contender.sleeper.waiter);
    if (!self.can_wait) {
        return xtc__has_expired(timeout_ns) ? xtc__fail(XTC_E_AGAIN, __func__, "timed out")
                                            : xtc__fail_cannot_wait(__func__);
    }
    xtc__waitq_lock(&wait.counter->queue);
    xtc__waitq_ref(&wait.counter->queue);
    xtc__waitq_ref(&lock->queue);
    xtc__cleanup_push(self.contender.sleeper.waiter.task, &cleanup, cond_wait_over, &wait);
    rc = cond_sleep(__func__, &wait, &self, timeout_ns);
    xtc__cleanup_pop(self.contender.sleeper.waiter.task, &cleanup);
    cond_wait_over(&wait);
    return rc;
}
