#include "xtc/lock/waitq.h"

#include "probes/probes.h"

void xtc__wake_list_send(const struct xtc__wake_list *wakes) {
    for (struct xtc__sleeper *sleeper = wakes->first, *next; sleeper != NULL; sleeper = next) {
        struct xtc__wakeup wakeup;

        next = sleeper->next_to_wake; /* read first, as the sleeper may be gone after its grant */
        wakeup = xtc__waiter_grant(&sleeper->waiter, 1);
        xtc__wakeup_send(&wakeup);
    }
}

void xtc__waitq_unlock_and_wake_all(struct xtc__waitq *queue, uint32_t verdict) {
    struct xtc__wake_list wakes = {0};

    XTC_ASSERT(XTC_PEEK(&queue->lock.held) != 0);
    for (struct xtc__sleeper *sleeper; (sleeper = xtc__waitq_first(queue)) != NULL;) {
        xtc__wake_list_unlink_and_add(&wakes, sleeper, verdict);
    }
    xtc__waitq_unlock_and_wake(queue, &wakes);
}

XTC_PROBE_SITE static void waitq_announce_start(const struct xtc__lock_probe *probe,
                                                uint64_t task_id) {
    XTC_PROBE(LOCK_WAIT_START, probe->lock, probe->kind, probe->mode, (uintptr_t)task_id);
    (void)probe, (void)task_id;
}

XTC_PROBE_SITE static void waitq_announce_done(const struct xtc__lock_probe *probe,
                                               uint64_t task_id) {
    XTC_PROBE(LOCK_WAIT_DONE, probe->lock, probe->kind, probe->mode, (uintptr_t)task_id);
    (void)probe, (void)task_id;
}

bool xtc__waitq_withdraw(struct xtc__waiter *waiter) {
    struct xtc__sleeper *sleeper = XTC_CONTAINER_OF(waiter, struct xtc__sleeper, waiter);

    xtc__waitq_lock(sleeper->queue);
    if (sleeper->verdict != 0) {
        xtc__waitq_unlock(sleeper->queue);
        return false;
    }
    xtc__list_remove(&waiter->link);
    return true;
}

const struct xtc__wait_ops xtc__waitq_ops = {.withdraw = xtc__waitq_withdraw};

int xtc__waitq_sleep(struct xtc__waitq *queue, struct xtc__sleeper *sleeper, int64_t deadline_ns) {
    struct xtc__waiter *waiter = &sleeper->waiter;
    uint64_t task_id = waiter->task != NULL ? waiter->task->id : 0;
    int rc;

    XTC_ASSERT(XTC_PEEK(&queue->lock.held) != 0 &&
               waiter->wait.ops->withdraw == xtc__waitq_withdraw);
    sleeper->queue = queue;
    sleeper->verdict = 0;
    XTC_STORE(&waiter->granted, 0, RELAXED);
    xtc__waitq_unlock(queue);
    if (sleeper->probe.kind != 0) {
        waitq_announce_start(&sleeper->probe, task_id);
    }
    rc = xtc__wait(waiter, deadline_ns);
    if (sleeper->probe.kind != 0) {
        waitq_announce_done(&sleeper->probe, task_id);
    }
    return rc;
}

int xtc__checkpoint_holding(const char *call, struct xtc__task *task, void (*unref)(void *object),
                            void *object) {
    struct xtc__task *fiber = task->fiber != NULL ? task : NULL;
    struct xtc__cleanup cleanup = {0};
    int rc;

    xtc__cleanup_push(fiber, &cleanup, unref, object);
    rc = xtc__checkpoint_slow(call, task);
    xtc__cleanup_pop(fiber, &cleanup);
    if (rc != XTC_OK) {
        unref(object);
    }
    return rc;
}

int xtc__waitq_checkpoint(const char *call, struct xtc__task *task, struct xtc__waitq *queue,
                          void (*unref)(void *queue)) {
    xtc__waitq_ref(queue);
    return xtc__checkpoint_holding(call, task, unref, queue);
}
