#include "xtc/sched/timer.h"

#include "probes/probes.h"
#include "xtc/base/error.h"
#include "xtc/sched/peers.h"
#include "xtc/sched/task.h"

/* The top bits of a callback timer's token. No task's token and no address has them. */
enum { TIMER_TOKEN_TAG = 0x4000 };

/* A node's `order` has this value while its timer is fresh. */
#define TIMER_FRESH UINT64_MAX

struct timer_callback {
    struct xtc__slot slot;
    struct xtc__timer timer;
    struct xtc__timer_action action;
    int64_t delay_ns;
};

static bool timer_is_callback(uint64_t id) {
    return id >> XTC__TOKEN_TAG_SHIFT == TIMER_TOKEN_TAG;
}

/*
 * The callers of timer_enlist(), timer_delist() and timer_expire() hold the wheel's lock, unless
 * the timer is fresh. That also keeps each timer's probes in order.
 */

XTC_PROBE_SITE static void timer_enlist(struct xtc__timers *timers, struct xtc__timer *timer,
                                        uint64_t id, int64_t deadline_ns, uint64_t task_id,
                                        bool is_fresh) {
    XTC_PROBE(TIMER_ARM, (uintptr_t)id, deadline_ns, (uintptr_t)task_id);
    (void)task_id;
    XTC_ASSERT(XTC_PEEK(&timer->id) == 0 && deadline_ns >= 0);
    XTC_STORE(&timer->timers, timers, RELEASE);
    XTC_STORE(&timer->id, id, RELEASE);
    if (is_fresh) {
        timer->node.deadline_ns = deadline_ns;
        timer->node.order = TIMER_FRESH;
        xtc__wheel_link(&timers->fresh, &timer->node);
    } else {
        xtc__wheel_insert(&timers->wheel, &timer->node, deadline_ns);
    }
}

XTC_PROBE_SITE static void timer_delist(struct xtc__timers *timers, struct xtc__timer *timer) {
    XTC_PROBE(TIMER_CANCEL, (uintptr_t)timer->id);
    xtc__wheel_remove(&timers->wheel, &timer->node);
    XTC_STORE(&timer->id, 0, RELEASE);
}

XTC_PROBE_SITE static void timer_expire(struct xtc__timers *timers, struct xtc__timer *timer,
                                        int64_t now_ns) {
    XTC_PROBE(TIMER_FIRE, (uintptr_t)timer->id, timer->node.deadline_ns, now_ns);
    (void)now_ns;
    XTC_ASSERT(timer->node.deadline_ns <= now_ns);
    xtc__wheel_remove(&timers->wheel, &timer->node);
}

static inline void timers_lock(struct xtc__timers *timers) {
    xtc__spin_lock(&timers->lock, XTC__RANK_TIMERS);
}

static inline void timers_unlock(struct xtc__timers *timers) {
    xtc__spin_unlock(&timers->lock, XTC__RANK_TIMERS);
}

void xtc__timer_arm_task(struct xtc_loop *loop, struct xtc__task *task, int64_t deadline_ns) {
    struct xtc__timers *timers = task->migratable ? &loop->shared_timers : &loop->timers;

    timers_lock(timers);
    timer_enlist(timers, &task->timer, (uintptr_t)&task->timer, deadline_ns, task->id, false);
    timers_unlock(timers);
    if (task->migratable) {
        xtc__loop_mark_rescuable(loop);
    }
}

/*
 * A simulated loop has no fresh timers. Equal deadlines are common in virtual time, and they must
 * fire in the order in which they were armed, which the wheel records on insertion.
 */
void xtc__timer_arm_for_park(struct xtc__task *task, int64_t deadline_ns) {
    struct xtc_loop *loop = XTC_LOAD(&task->loop, RELAXED);

    if (XTC_UNLIKELY(task->migratable || xtc__loop_is_simulated(loop))) {
        xtc__timer_arm_task(loop, task, deadline_ns);
    } else {
        xtc__runtime_enter();
        timer_enlist(&loop->timers, &task->timer, (uintptr_t)&task->timer, deadline_ns, task->id,
                     true);
    }
}

void xtc__timers_insert_fresh(struct xtc_loop *loop) {
    struct xtc__timers *timers = &loop->timers;
    struct xtc__wheel_node *oldest = NULL;

    if (timers->fresh == NULL) {
        return;
    }
    while (timers->fresh != NULL) {
        struct xtc__wheel_node *node = timers->fresh;

        timers->fresh = node->next;
        node->next = oldest;
        oldest = node;
    }
    timers_lock(timers);
    for (struct xtc__wheel_node *node = oldest; node != NULL; node = oldest) {
        oldest = node->next;
        xtc__wheel_insert(&timers->wheel, node, node->deadline_ns);
    }
    timers_unlock(timers);
}

XTC_NOINLINE static void timer_cancel_on_wheel(struct xtc__timers *timers,
                                               struct xtc__timer *timer) {
    timers_lock(timers);
    if (xtc__timer_is_armed(timer)) {
        timer_delist(timers, timer);
    }
    timers_unlock(timers);
}

/*
 * The node's `order` can be read here without the lock, because only the task's owner writes it: a
 * fresh timer's task is pinned, so it is the owner's thread that moves the timer to the wheel.
 */
void xtc__timer_cancel_task(struct xtc__task *task) {
    if (xtc__timer_is_armed(&task->timer)) {
        struct xtc__timers *timers = XTC_LOAD(&task->timer.timers, RELAXED);

        if (task->timer.node.order == TIMER_FRESH) {
            timer_delist(timers, &task->timer);
        } else {
            timer_cancel_on_wheel(timers, &task->timer);
        }
    }
}

/*
 * Stops counting a callback timer that has run or been cancelled, which may let the run end. The
 * caller holds the wheel's lock.
 */
static void timer_callback_over(struct xtc__timers *timers, const struct xtc__timer *timer) {
    if (!XTC_CONTAINER_OF(timer, struct timer_callback, timer)->action.daemon &&
        --timers->n_keeping_alive == 0) {
        xtc__exec_drop_keep_alive(timers->loop->exec);
    }
}

static void timer_callback_drop(struct timer_callback *callback) {
    if (callback->action.drop != NULL) {
        callback->action.drop(callback->action.user);
    }
    xtc__slot_free(XTC__SLOTS_TIMERS, sizeof *callback, callback);
}

int xtc__timer_set(const char *call, struct xtc_loop *loop, int64_t delay_ns,
                   const struct xtc__timer_action *action, xtc_timer_t **out) {
    struct xtc__timers *timers = action->is_shared ? &loop->shared_timers : &loop->timers;
    struct timer_callback *callback;
    int64_t deadline_ns;
    void *slot = NULL;
    bool open;
    int rc;

    if (delay_ns == XTC_FOREVER) {
        return xtc__fail(XTC_E_INVAL, call, "the delay is XTC_FOREVER, so it would never fire");
    }
    rc = xtc__slot_alloc(XTC__SLOTS_TIMERS, sizeof *callback, TIMER_TOKEN_TAG, call, &slot);
    if (rc != XTC_OK) {
        return rc;
    }
    callback = slot;
    callback->action = *action;
    callback->delay_ns = delay_ns;
    deadline_ns = xtc__deadline(xtc__loop_clock(loop), delay_ns);
    timers_lock(timers);
    open = timers->open;
    if (open) {
        if (out != NULL) {
            *out = (xtc_timer_t *)(uintptr_t)callback->slot.token;
        }
        timer_enlist(timers, &callback->timer, callback->slot.token, deadline_ns, 0, false);
        if (!action->daemon && timers->n_keeping_alive++ == 0) {
            xtc__exec_add_keep_alive(loop->exec);
        }
    }
    timers_unlock(timers);
    if (!open) {
        xtc__slot_free(XTC__SLOTS_TIMERS, sizeof *callback, callback);
        return xtc__exec_fail_closed(call, loop->exec);
    }
    if (action->is_shared) {
        xtc__loop_mark_rescuable(loop);
    }
    (void)xtc__loop_wake(loop);
    return XTC_OK;
}

int xtc_timer_set(xtc_loop_t *loop, int64_t delay_ns, xtc_timer_fn fn, void *user,
                  xtc_timer_t **out) {
    if (loop == NULL || fn == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the loop or the function is NULL");
    }
    return xtc__timer_set(__func__, loop, delay_ns,
                          &(struct xtc__timer_action){.fn = fn, .user = user}, out);
}

/* Has the results of xtc_timer_try_cancel(), but sets the last error only for XTC_E_INVAL. */
static int timer_cancel(const char *call, uint64_t token) {
    struct timer_callback *callback = xtc__slot_find(XTC__SLOTS_TIMERS, sizeof *callback, token);
    struct xtc__timers *timers;
    int rc = XTC_OK;

    if (callback == NULL || !timer_is_callback(token)) {
        return xtc__fail(XTC_E_INVAL, call, "this is not a timer, or it is from before a fork");
    }
    /*
     * The slot may be reused at any moment. If `id` equals the token both before and after `timers`
     * is read, then that is the wheel of this very timer.
     */
    if (XTC_LOAD(&callback->timer.id, ACQUIRE) != token) {
        return XTC_E_NOTFOUND;
    }
    timers = XTC_LOAD(&callback->timer.timers, ACQUIRE);
    timers_lock(timers);
    if (XTC_LOAD(&callback->timer.id, RELAXED) != token) {
        rc = XTC_E_NOTFOUND;
    } else if (callback->timer.node.link == NULL) {
        rc = XTC_E_AGAIN;
    } else {
        timer_delist(timers, &callback->timer);
        timer_callback_over(timers, &callback->timer);
    }
    timers_unlock(timers);
    if (rc == XTC_OK) {
        timer_callback_drop(callback);
    }
    return rc;
}

int xtc_timer_cancel(xtc_timer_t *timer) {
    return timer_cancel(__func__, (uintptr_t)timer) == XTC_E_INVAL ? XTC_E_INVAL : XTC_OK;
}

int xtc_timer_try_cancel(xtc_timer_t *timer) {
    int rc = timer_cancel(__func__, (uintptr_t)timer);

    if (rc == XTC_E_AGAIN) {
        return xtc__fail(rc, __func__, "the timer's callback is running");
    }
    return rc == XTC_E_NOTFOUND ? xtc__fail(rc, __func__, "the timer has fired or was cancelled")
                                : rc;
}

/*
 * Runs the callback of an expired timer, or wakes its task. The caller holds the wheel's lock, and
 * this releases it.
 */
static void timer_run(struct xtc__timers *timers, struct xtc__timer *timer) {
    if (timer_is_callback(timer->id)) {
        struct timer_callback *callback = XTC_CONTAINER_OF(timer, struct timer_callback, timer);

        timers_unlock(timers);
        if (xtc__loop_is_simulated(timers->loop)) {
            timers->loop->seam->sim->begin_job(callback);
        }
        callback->action.fn(callback->action.user);
        xtc__exit_if_forked();
        timers_lock(timers);
        XTC_STORE(&timer->id, 0, RELEASE);
        timer_callback_over(timers, timer);
        timers_unlock(timers);
        xtc__slot_free(XTC__SLOTS_TIMERS, sizeof *callback, callback);
    } else {
        struct xtc__task *task = XTC_CONTAINER_OF(timer, struct xtc__task, timer);
        uint64_t task_id = task->id;

        /*
         * Once `id` is 0, the task may carry on before it is woken. The late wake is harmless: it
         * only makes the task's next wait check its condition again.
         */
        XTC_STORE(&timer->id, 0, RELEASE);
        timers_unlock(timers);
        (void)xtc__task_wake(task, task_id, 0);
    }
}

/*
 * Fires a wheel's due timers, and returns true if there were any. Only one thread at a time does
 * so, which keeps them in order.
 */
static bool timers_fire_due(struct xtc__timers *timers, int64_t now_ns) {
    struct xtc__wheel *wheel = &timers->wheel;
    bool fired = false;

    timers_lock(timers);
    if (!timers->is_firing) {
        timers->is_firing = true;
        xtc__wheel_advance(wheel, now_ns);
        while (wheel->due != NULL) {
            struct xtc__timer *timer = XTC_CONTAINER_OF(wheel->due, struct xtc__timer, node);

            timer_expire(timers, timer, now_ns);
            timer_run(timers, timer);
            fired = true;
            timers_lock(timers);
        }
        timers->is_firing = false;
    }
    timers_unlock(timers);
    return fired;
}

static int64_t timers_peek(const struct xtc__timers *timers) {
    return XTC_LOAD(&timers->wheel.earliest_ns, RELAXED);
}

static bool timers_fire_if_due(struct xtc__timers *timers, int64_t now_ns) {
    return now_ns >= timers_peek(timers) && timers_fire_due(timers, now_ns);
}

/* The shared wheel goes first, since a user's callback on the other may take long. */
bool xtc__timers_fire(struct xtc_loop *loop, int64_t now_ns) {
    bool fired = loop->has_peers && timers_fire_if_due(&loop->shared_timers, now_ns);

    return timers_fire_if_due(&loop->timers, now_ns) || fired;
}

void xtc__timers_fire_shared(struct xtc_loop *loop, int64_t now_ns) {
    (void)timers_fire_if_due(&loop->shared_timers, now_ns);
}

static int64_t timers_peek_locked(struct xtc__timers *timers) {
    int64_t earliest_ns;

    timers_lock(timers);
    earliest_ns = timers_peek(timers);
    timers_unlock(timers);
    return earliest_ns;
}

int64_t xtc__timers_earliest(struct xtc_loop *loop) {
    return xtc__earlier(timers_peek_locked(&loop->timers),
                        loop->has_peers ? timers_peek_locked(&loop->shared_timers) : XTC_NEVER);
}

int64_t xtc__timers_peek_earliest(const struct xtc_loop *loop) {
    return xtc__earlier(timers_peek(&loop->timers), timers_peek(&loop->shared_timers));
}

static void timers_open(struct xtc__timers *timers) {
    timers_lock(timers);
    xtc__wheel_init(&timers->wheel);
    timers->fresh = NULL;
    timers->open = true;
    timers_unlock(timers);
}

void xtc__timers_open(struct xtc_loop *loop) {
    timers_open(&loop->timers);
    timers_open(&loop->shared_timers);
}

/*
 * Cancels a callback timer and adds it to the list at `user`, so that its `drop` can be called once
 * the lock is released.
 */
static void timer_collect(struct xtc__wheel_node *node, void *user) {
    struct xtc__timer *timer = XTC_CONTAINER_OF(node, struct xtc__timer, node);
    struct xtc__wheel_node **cancelled = user;

    if (timer_is_callback(timer->id)) {
        timer_delist(timer->timers, timer);
        timer_callback_over(timer->timers, timer);
        node->next = *cancelled;
        *cancelled = node;
    }
}

static void timers_close(struct xtc__timers *timers) {
    struct xtc__wheel_node *cancelled = NULL;

    timers_lock(timers);
    timers->open = false;
    xtc__wheel_each(&timers->wheel, timer_collect, &cancelled);
    timers_unlock(timers);
    while (cancelled != NULL) {
        struct xtc__wheel_node *node = cancelled;

        cancelled = node->next;
        timer_callback_drop(XTC_CONTAINER_OF(node, struct timer_callback, timer.node));
    }
}

void xtc__timers_close(struct xtc_loop *loop) {
    timers_close(&loop->timers);
    timers_close(&loop->shared_timers);
}

static void timer_gather(struct xtc__wheel_node *node, void *user) {
    struct xtc__timer *timer = XTC_CONTAINER_OF(node, struct xtc__timer, node);
    struct xtc__wheel_node **gathered = user;

    timer_delist(timer->timers, timer);
    node->next = *gathered;
    *gathered = node;
}

static void timers_restart(struct xtc__timers *timers) {
    struct xtc__wheel_node *gathered = NULL;
    uint64_t n_inserted;

    timers_lock(timers);
    xtc__wheel_each(&timers->wheel, timer_gather, &gathered);
    n_inserted = timers->wheel.n_inserted;
    xtc__wheel_init(&timers->wheel); /* this forgets the deadlines on the real clock */
    while (gathered != NULL) {
        struct timer_callback *callback =
            XTC_CONTAINER_OF(gathered, struct timer_callback, timer.node);
        uint64_t order = gathered->order;

        gathered = gathered->next;
        timer_enlist(timers, &callback->timer, callback->slot.token,
                     xtc__deadline(xtc__loop_clock(timers->loop), callback->delay_ns), 0, false);
        callback->timer.node.order = order;
    }
    timers->wheel.n_inserted = n_inserted;
    timers_unlock(timers);
}

void xtc__timers_restart(struct xtc_loop *loop) {
    timers_restart(&loop->timers);
    timers_restart(&loop->shared_timers);
}
