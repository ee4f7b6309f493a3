#include "xtc/lock/counter.h"

#include <string.h>

#include "xtc/mem/block.h"

int xtc__counter_create(const char *call, unsigned value, unsigned limit, void *out) {
    struct xtc__counter *counter;

    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, call, "the output is NULL");
    }
    counter = xtc__alloc(call, sizeof *counter);
    if (counter != NULL) {
        xtc__waitq_init(&counter->queue);
        counter->value = value;
        counter->limit = limit;
        counter->n_waiting = 0;
        counter->destroyed = false;
        counter->began_above_0 = value != 0;
    }
    memcpy(out, &counter, sizeof(void *));
    return counter != NULL ? XTC_OK : XTC_E_NOMEM;
}

static int counter_fail_gone(const char *call) {
    return xtc__fail(XTC_E_INVAL, call, "the object was destroyed");
}

void xtc__counter_unref(void *handle) {
    struct xtc__counter *counter = handle;

    if (xtc__waitq_unref(&counter->queue)) {
        xtc_free(counter);
    }
}

void xtc__counter_destroy(void *handle) {
    struct xtc__counter *counter = handle;
    struct xtc__wake_list wakes = {0};

    if (counter == NULL) {
        return;
    }
    xtc__waitq_lock(&counter->queue);
    counter->destroyed = true;
    xtc__handoff_finish_all(&counter->queue, XTC__COUNTER_GONE, NULL, &wakes);
    xtc__waitq_unlock_and_wake(&counter->queue, &wakes);
    xtc__counter_unref(counter);
}

struct xtc__counter *xtc__counter_lock(const char *call, void *handle) {
    struct xtc__counter *counter = handle;

    if (counter == NULL) {
        (void)xtc__fail(XTC_E_INVAL, call, "the object is NULL");
        return NULL;
    }
    xtc__waitq_lock(&counter->queue);
    return counter;
}

/*
 * The slow path of the checkpoint. It may yield, and fails if the counter is destroyed meanwhile.
 */
static int counter_checkpoint(const char *call, struct xtc__task *task,
                              struct xtc__counter *counter) {
    int rc = xtc__waitq_checkpoint(call, task, &counter->queue, xtc__counter_unref);
    bool destroyed;

    if (rc != XTC_OK) {
        return rc;
    }
    xtc__waitq_lock(&counter->queue);
    destroyed = counter->destroyed;
    xtc__waitq_unlock(&counter->queue);
    xtc__counter_unref(counter);
    return destroyed ? counter_fail_gone(call) : XTC_OK;
}

struct xtc__counter *xtc__counter_lock_to_wait(const char *call, void *handle,
                                               struct xtc__counter_sleeper *self, int *rc) {
    struct xtc__waiter *waiter = &self->contender.sleeper.waiter;

    self->can_wait = xtc__waiter_init(waiter);
    *rc = handle != NULL && waiter->task != NULL && !xtc__checkpoint_passes(waiter->task)
              ? counter_checkpoint(call, waiter->task, handle)
              : XTC_OK;
    if (*rc != XTC_OK) {
        return NULL;
    }
    *rc = handle != NULL ? XTC_OK : XTC_E_INVAL;
    return xtc__counter_lock(call, handle);
}

/*
 * A waiter that has been killed declines its offer, so that what it was offered goes to the next
 * one instead of ending with it. Returns true if it did.
 */
static bool counter_declines(struct xtc__waitq *queue, struct xtc__contender *self,
                             const struct xtc__handoff_rules *rules, struct xtc__wake_list *wakes) {
    const struct xtc__task *task = self->sleeper.waiter.task;

    if (task == NULL || self->state != XTC__CONTENDER_OFFERED || !xtc__kill_is_due(task)) {
        return false;
    }
    xtc__handoff_requeue(queue, self);
    rules->take_back(queue, self, wakes);
    return self->state == XTC__CONTENDER_WAITING;
}

int xtc__counter_wait(const char *call, struct xtc__counter *counter,
                      struct xtc__counter_sleeper *self, int64_t timeout_ns,
                      const struct xtc__counter_rules *rules) {
    struct xtc__waitq *queue = &counter->queue;
    struct xtc__contender *contender = &self->contender;
    struct xtc__wake_list wakes = {0};
    int rc = XTC_E_AGAIN;

    xtc__waitq_ref(queue);
    if (!xtc__has_expired(timeout_ns) && self->can_wait) {
        contender->n_passed = 0;
        xtc__sleeper_set_wait(&contender->sleeper, XTC_WAITS_SYNC, (uintptr_t)counter);
        xtc__handoff_join(queue, contender);
        rc = xtc__handoff_wait(queue, contender, &rules->handoff, xtc__deadline_after(timeout_ns));
        if (rc == XTC_OK && counter_declines(queue, contender, &rules->handoff, &wakes)) {
            rc = XTC_E_ABORTED;
        }
        xtc__handoff_leave(queue, contender);
    } else {
        xtc__handoff_poll(queue, &rules->handoff, &wakes);
    }
    if (rc != XTC_OK && rules->left != NULL) {
        rules->left(counter);
    }
    rules->handoff.serve(queue, &wakes);
    xtc__waitq_unlock_and_wake(queue, &wakes);
    xtc__counter_unref(counter);
    if (rc != XTC_OK) {
        return !xtc__has_expired(timeout_ns) && !self->can_wait ? xtc__fail_cannot_wait(call)
                                                                : xtc__wait_fail(call, rc);
    }
    return contender->result == XTC__COUNTER_THROUGH ? XTC_OK : counter_fail_gone(call);
}

int xtc__counter_unlock(struct xtc__counter *counter, bool opens) {
    struct xtc__wake_list wakes = {0};

    if (opens) {
        xtc__handoff_finish_all(&counter->queue, XTC__COUNTER_THROUGH, NULL, &wakes);
    }
    xtc__waitq_unlock_and_wake(&counter->queue, &wakes);
    return XTC_OK;
}

int xtc__counter_value(const char *call, void *handle) {
    struct xtc__counter *counter = xtc__counter_lock(call, handle);
    unsigned value;

    if (counter == NULL) {
        return XTC_E_INVAL;
    }
    value = counter->value;
    xtc__waitq_unlock(&counter->queue);
    return (int)value;
}
