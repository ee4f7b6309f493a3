/*
 * The semaphore and the notify. The counter's `value` is the number of a semaphore's free units, or
 * of a notify's stored permits. A semaphore's `limit` is 0, for none. A notify's is 1: it stores
 * one permit for each waiter in a stalled group (handoff.h), and at most one more.
 */
#include <limits.h>

#include "xtc/lock/counter.h"
#include "xtc/sched/record/history.h"

static int sem_fail_range(const char *call) {
    return xtc__fail_with(XTC_E_RANGE, call, "a semaphore holds at most %" PRIu64 " units", INT_MAX,
                          0);
}

int xtc_sem_create(unsigned units, xtc_sem_t **out) {
    return units > INT_MAX ? sem_fail_range(__func__)
                           : xtc__counter_create(__func__, units, 0, out);
}

void xtc_sem_destroy(xtc_sem_t *sem) {
    xtc__counter_destroy(sem);
}

static void sem_serve(struct xtc__waitq *queue, struct xtc__wake_list *wakes) {
    struct xtc__counter *counter = xtc__counter_of(queue);
    struct xtc__counter_sleeper *front;

    while ((front = (void *)xtc__handoff_first(queue)) != NULL && front->wanted <= counter->value) {
        counter->value -= front->wanted;
        counter->n_waiting--;
        xtc__handoff_give(queue, &front->contender, XTC__CONTENDER_OFFERED, XTC__COUNTER_THROUGH,
                          wakes);
    }
    if (counter->limit != 0 && counter->value > counter->n_waiting + counter->limit) {
        counter->value = counter->n_waiting + counter->limit;
    }
    xtc__handoff_alert(queue, wakes);
}

/*
 * Returns the offered units to the semaphore. If later posts have left it no room for them, the
 * waiter keeps them and its result becomes final.
 */
static void sem_take_back(struct xtc__waitq *queue, struct xtc__contender *contender,
                          struct xtc__wake_list *wakes) {
    struct xtc__counter *counter = xtc__counter_of(queue);
    unsigned units = ((struct xtc__counter_sleeper *)contender)->wanted;

    if (units > INT_MAX - counter->value) {
        xtc__handoff_give(queue, contender, XTC__CONTENDER_FINISHED, XTC__COUNTER_THROUGH, wakes);
    } else {
        counter->value += units;
        counter->n_waiting++;
    }
}

static void sem_left(struct xtc__counter *counter) {
    counter->n_waiting--;
}

static const struct xtc__counter_rules sem_rules = {{sem_serve, sem_take_back}, sem_left};

/* The semaphore may have been freed by the time that the history is told. */
static int sem_wait_for_units(const char *call, struct xtc__counter *counter,
                              struct xtc__counter_sleeper *self, int64_t timeout_ns) {
    struct xtc__contended what = {XTC_WAITS_SYNC, (uintptr_t)counter, NULL};
    int64_t began_ns =
        counter->began_above_0 && !xtc__has_expired(timeout_ns) ? xtc__history_clock() : 0;
    int64_t waited_ns;
    int rc;

    counter->n_waiting++;
    rc = xtc__counter_wait(call, counter, self, timeout_ns, &sem_rules);
    waited_ns = began_ns != 0 ? xtc__history_clock() - began_ns : 0;
    if (waited_ns >= XTC__HISTORY_WAIT_MIN_NS) {
        xtc__history->waited(what, waited_ns);
    }
    return rc;
}

/* Takes the units, or waits for them. Call it with the queue's lock, which it releases. */
static int sem_take(const char *call, struct xtc__counter *counter,
                    struct xtc__counter_sleeper *self, int64_t timeout_ns) {
    if (self->wanted > INT_MAX) {
        xtc__waitq_unlock(&counter->queue);
        return sem_fail_range(call);
    }
    if (self->wanted == 0 ||
        (self->wanted <= counter->value && xtc__handoff_first(&counter->queue) == NULL)) {
        counter->value -= self->wanted;
        return xtc__counter_unlock(counter, false);
    }
    return sem_wait_for_units(call, counter, self, timeout_ns);
}

static int sem_acquire(const char *call, void *handle, unsigned n, int64_t timeout_ns) {
    struct xtc__counter_sleeper self;
    int rc;
    struct xtc__counter *counter = xtc__counter_lock_to_wait(call, handle, &self, &rc);

    self.wanted = n;
    return counter != NULL ? sem_take(call, counter, &self, timeout_ns) : rc;
}

int xtc_sem_acquire(xtc_sem_t *sem, unsigned n, int64_t timeout_ns) {
    return sem_acquire(__func__, sem, n, timeout_ns);
}

int xtc_sem_try_acquire(xtc_sem_t *sem, unsigned n) {
    struct xtc__counter_sleeper self;
    struct xtc__counter *counter = xtc__counter_lock(__func__, sem);

    self.wanted = n;
    self.can_wait = false;
    return counter != NULL ? sem_take(__func__, counter, &self, 0) : XTC_E_INVAL;
}

/* Adds `n` units and serves the waiters. Call it with the queue's lock, which it releases. */
static int sem_give(struct xtc__counter *counter, unsigned n) {
    struct xtc__wake_list wakes = {0};

    counter->value += n;
    sem_serve(&counter->queue, &wakes);
    xtc__waitq_unlock_and_wake(&counter->queue, &wakes);
    return XTC_OK;
}

int xtc_sem_post(xtc_sem_t *sem, unsigned n) {
    struct xtc__counter *counter = xtc__counter_lock(__func__, sem);

    if (counter != NULL && n > INT_MAX - counter->value) {
        xtc__waitq_unlock(&counter->queue);
        return sem_fail_range(__func__);
    }
    return counter != NULL ? sem_give(counter, n) : XTC_E_INVAL;
}

int xtc_sem_count(xtc_sem_t *sem) {
    return xtc__counter_value(__func__, sem);
}

int xtc_notify_create(xtc_notify_t **out) {
    return xtc__counter_create(__func__, 0, 1, out);
}

void xtc_notify_destroy(xtc_notify_t *notify) {
    xtc__counter_destroy(notify);
}

int xtc_notify_signal(xtc_notify_t *notify) {
    struct xtc__counter *counter = xtc__counter_lock(__func__, notify);

    return counter != NULL ? sem_give(counter, 1) : XTC_E_INVAL;
}

int xtc_notify_wait(xtc_notify_t *notify, int64_t timeout_ns) {
    return sem_acquire(__func__, notify, 1, timeout_ns);
}
