#include "xtc/lock/lock.h"

#include <xtc_lwlock.h>

#include "xtc/base/report.h"
#include "xtc/base/text.h"
#include "xtc/sched/record/history.h"

/* How many times a woken writer may lose the lock to another caller before it is handed it. */
enum { LOCK_LOSSES_MAX = XTC_CAPACITY(4, 1) };

/* What a waiter is woken with. LOCK_GONE means that the lock has been destroyed. */
enum lock_result { LOCK_HANDED, LOCK_RETRY, LOCK_GONE, LOCK_POISONED };

enum lock_purpose { LOCK_TO_USE, LOCK_TO_TRY, LOCK_TO_REPAIR };

/* A caller that waits for the lock. The queue's lock protects it. */
struct lock_sleeper {
    struct xtc__contender contender;
    struct xtc__hold *hold;
    int n_losses;
    bool repairs;
};

void xtc__lock_init(struct xtc__lock *lock, enum xtc__lock_kind kind, uint16_t tranche) {
    *lock = (struct xtc__lock){.kind = (uint8_t)kind, .tranche = tranche};
    xtc__waitq_init(&lock->queue);
    xtc__list_init(&lock->holds);
}

void xtc__lock_unref(void *handle) {
    struct xtc__lock *lock = handle;

    if (xtc__waitq_unref(&lock->queue)) {
        xtc_free(lock);
    }
}

static inline struct xtc__hold *lock_first_hold(const struct xtc__lock *lock) {
    return XTC_CONTAINER_OF(lock->holds.next, struct xtc__hold, in_lock);
}

/* Returns whether the present holds allow a new one. The queue's lock must be held. */
static inline bool lock_admits(const struct xtc__lock *lock, bool exclusive) {
    return xtc__list_empty(&lock->holds) || (!exclusive && !lock_first_hold(lock)->exclusive);
}

/*
 * Returns the holder's hold on the lock, or NULL. A hold is in both the holder's list and the
 * lock's, so this walks them in step and stops at the end of the shorter. The queue's lock must be
 * held.
 */
static struct xtc__hold *lock_find_hold(struct xtc__lock *lock, struct xtc__holder *holder) {
    struct xtc__list *ours = holder != NULL ? holder->held.prev : NULL;
    struct xtc__list *its = lock->holds.next;

    for (; ours != NULL && ours != &holder->held && its != &lock->holds;
         ours = ours->prev, its = its->next) {
        if (XTC_CONTAINER_OF(ours, struct xtc__hold, in_holder)->lock == lock) {
            return XTC_CONTAINER_OF(ours, struct xtc__hold, in_holder);
        }
        if (XTC_CONTAINER_OF(its, struct xtc__hold, in_lock)->holder == holder) {
            return XTC_CONTAINER_OF(its, struct xtc__hold, in_lock);
        }
    }
    return NULL;
}

static inline struct xtc__lock *lock_of_queue(struct xtc__waitq *queue) {
    return XTC_CONTAINER_OF(queue, struct xtc__lock, queue);
}

/*
 * Makes offers to as many waiters at the front of the queue as the lock admits. No offer is made
 * while a writer is retrying. The queue's lock must be held.
 */
static void lock_serve(struct xtc__waitq *queue, struct xtc__wake_list *wakes) {
    struct xtc__lock *lock = lock_of_queue(queue);
    struct lock_sleeper *front;

    while (!lock->is_retrying &&
           (front = (struct lock_sleeper *)xtc__handoff_first(queue)) != NULL &&
           lock_admits(lock, front->hold->exclusive)) {
        lock->is_retrying = front->hold->exclusive && front->n_losses < LOCK_LOSSES_MAX;
        if (!lock->is_retrying) {
            xtc__list_append(&lock->holds, &front->hold->in_lock);
        }
        xtc__handoff_give(queue, &front->contender, XTC__CONTENDER_OFFERED,
                          lock->is_retrying ? LOCK_RETRY : LOCK_HANDED, wakes);
    }
    xtc__handoff_alert(queue, wakes);
}

static void lock_take_back(struct xtc__waitq *queue, struct xtc__contender *contender,
                           struct xtc__wake_list *wakes) {
    (void)wakes;
    if (contender->result == LOCK_RETRY) {
        lock_of_queue(queue)->is_retrying = false;
    } else {
        xtc__list_remove(&((struct lock_sleeper *)contender)->hold->in_lock);
    }
}

static const struct xtc__handoff_rules lock_rules = {lock_serve, lock_take_back};

/*
 * Lists the lock's holders for inspection. A waiter that has just been handed the lock is already
 * among them, and is left out so that it does not seem to block itself.
 */
static bool lock_describe_wait(const struct xtc__waiter *waiter, xtc_proc_detail_t *out) {
    struct xtc__lock *lock = (struct xtc__lock *)waiter->wait.object;

    if (!xtc__spin_try_out_of_order(&lock->queue.lock)) {
        return false;
    }
    for (struct xtc__list *link = lock->holds.next;
         link != &lock->holds && out->n_blockers < XTC_BLOCKERS_MAX; link = link->next) {
        uint64_t id = XTC_CONTAINER_OF(link, struct xtc__hold, in_lock)->holder->task_id;

        if (id != waiter->task->id) {
            out->blockers[out->n_blockers++] = id;
        }
    }
    xtc__spin_unlock_out_of_order(&lock->queue.lock);
    return true;
}

static xtc_waits_for_t lock_wait_kind(const struct xtc__lock *lock) {
    return lock->kind == XTC__LOCK_ARWLOCK  ? XTC_WAITS_RWLOCK
           : lock->kind == XTC__LOCK_LWLOCK ? XTC_WAITS_LWLOCK
                                            : XTC_WAITS_MUTEX;
}

static void lock_set_wait(struct xtc__lock *lock, struct xtc__sleeper *sleeper, bool exclusive) {
    static const struct xtc__wait_ops ops = {.withdraw = xtc__waitq_withdraw,
                                             .describe = lock_describe_wait};

    sleeper->waiter.wait = (struct xtc__wait_desc){lock_wait_kind(lock), &ops, (uintptr_t)lock, 0};
    sleeper->probe = (struct xtc__lock_probe){lock->kind, 0, (uintptr_t)lock};
    if (lock->kind == XTC__LOCK_ARWLOCK) {
        sleeper->probe.mode = exclusive ? 1 : 0;
    } else if (lock->kind == XTC__LOCK_LWLOCK) {
        sleeper->probe.mode = exclusive ? XTC_LW_EXCLUSIVE : XTC_LW_SHARED;
    }
}

/*
 * Starts to time the oldest hold, as the caller must wait for it. Returns the time, or 0 if the
 * history is off. The queue's lock must be held.
 */
static inline int64_t lock_note_contention(struct xtc__lock *lock) {
    int64_t now_ns = xtc__history_clock();

    if (now_ns != 0 && !xtc__list_empty(&lock->holds) && lock_first_hold(lock)->contended_ns == 0) {
        lock_first_hold(lock)->contended_ns = now_ns;
    }
    return now_ns;
}

/*
 * Waits until the caller has the lock, and returns XTC_OK. It sets no last error. The queue's lock
 * is held on entry and on return, and the caller stays in the queue.
 */
static inline int lock_contend(struct xtc__lock *lock, struct lock_sleeper *self,
                               int64_t deadline_ns) {
    struct xtc__contender *contender = &self->contender;
    const struct xtc__task *task = contender->sleeper.waiter.task;
    int rc;

    while ((rc = xtc__handoff_wait(&lock->queue, contender, &lock_rules, deadline_ns)) == XTC_OK) {
        /* A waiter that has been killed declines the lock, as it would end holding it. */
        if (task != NULL && xtc__kill_is_due(task) && (lock->faults & XTC__LOCK_DESTROYED) == 0) {
            if (contender->state == XTC__CONTENDER_OFFERED) {
                lock_take_back(&lock->queue, contender, NULL);
            }
            return XTC_E_ABORTED;
        }
        if (contender->result != LOCK_RETRY) {
            return contender->result == LOCK_HANDED ? XTC_OK
                   : contender->result == LOCK_GONE ? XTC_E_INVAL
                                                    : XTC_E_POISONED;
        }
        lock->is_retrying = false;
        if (lock_admits(lock, true)) {
            xtc__list_append(&lock->holds, &self->hold->in_lock);
            break;
        }
        self->n_losses++;
        (void)lock_note_contention(lock);
        xtc__handoff_requeue(&lock->queue, contender);
    }
    return rc;
}

/*
 * Joins the queue, waits for the lock and leaves the queue. Call it with the queue's lock, which it
 * releases. XTC_E_INVAL means that the lock was destroyed. It sets no last error.
 */
static inline int lock_sleep(struct xtc__lock *lock, struct lock_sleeper *self,
                             int64_t deadline_ns) {
    struct xtc__wake_list wakes = {0};
    int64_t began_ns = lock_note_contention(lock), ended_ns;
    int rc;

    self->n_losses = 0;
    self->contender.n_passed = 0;
    lock_set_wait(lock, &self->contender.sleeper, self->hold->exclusive);
    xtc__handoff_join(&lock->queue, &self->contender);
    rc = lock_contend(lock, self, deadline_ns);
    xtc__handoff_leave(&lock->queue, &self->contender);
    self->hold->contended_ns = ended_ns = began_ns != 0 ? xtc__history_clock() : 0;
    if (rc != XTC_OK || !self->hold->exclusive) {
        lock_serve(&lock->queue, &wakes);
    }
    xtc__waitq_unlock_and_wake(&lock->queue, &wakes);
    if (ended_ns - began_ns >= XTC__HISTORY_WAIT_MIN_NS) {
        xtc__history->waited((struct xtc__contended){self->contender.sleeper.waiter.wait.kind,
                                                     (uintptr_t)lock, NULL},
                             ended_ns - began_ns);
    }
    return rc;
}

/* Takes the lock with the holder's spare hold. Call it with the queue's lock, which it releases. */
static inline int lock_enter_at_once(struct xtc__lock *lock, struct xtc__holder *holder) {
    struct xtc__hold *hold = holder->spare;

    XTC_ASSERT(hold->lock == lock && lock_admits(lock, hold->exclusive));
    hold->contended_ns = 0;
    xtc__holder_keep(holder);
    xtc__list_append(&lock->holds, &hold->in_lock);
    xtc__waitq_unlock(&lock->queue);
    return XTC_OK;
}

static int lock_fail_gone(const char *call) {
    return xtc__fail(XTC_E_INVAL, call, "the lock has been destroyed");
}

static int lock_fail_poisoned(const char *call) {
    return xtc__fail(XTC_E_POISONED, call,
                     "a holder of the lock ended without unlocking, and it has not been repaired");
}

/*
 * Fails a caller that finds the lock taken, and cannot wait or has no time to. Call it with the
 * queue's lock, which it releases.
 */
XTC_NOINLINE static int lock_refuse(struct xtc__lock *lock, int64_t timeout_ns, const char *call) {
    struct xtc__wake_list wakes = {0};

    xtc__handoff_poll(&lock->queue, &lock_rules, &wakes);
    xtc__waitq_unlock_and_wake(&lock->queue, &wakes);
    return xtc__has_expired(timeout_ns) ? xtc__fail(XTC_E_AGAIN, call, "the lock is taken")
                                        : xtc__fail_cannot_wait(call);
}

/*
 * Waits for the lock if the caller can, and returns the result of `call`. Call it with the queue's
 * lock, which it releases.
 */
XTC_INLINE int lock_wait(struct xtc__lock *lock, int64_t timeout_ns, struct xtc__holder *holder,
                         const char *call, bool repairs) {
    /*
     * A waiter takes no reference to an lwlock. The program owns that memory, and may not free it
     * while there are waiters, but may do so as soon as the last has left the queue.
     */
    bool is_counted = lock->kind != XTC__LOCK_LWLOCK;
    struct lock_sleeper self;
    int rc;

    if (xtc__has_expired(timeout_ns) || !xtc__waiter_init(&self.contender.sleeper.waiter)) {
        return lock_refuse(lock, timeout_ns, call);
    }
    self.hold = holder->spare;
    self.repairs = repairs;
    if (is_counted) {
        xtc__waitq_ref(&lock->queue);
    }
    rc = lock_sleep(lock, &self, xtc__deadline_after(timeout_ns));
    if (is_counted) {
        xtc__lock_unref(lock);
    }
    if (XTC_LIKELY(rc == XTC_OK)) {
        xtc__holder_keep(holder);
        return XTC_OK;
    }
    return rc == XTC_E_INVAL      ? lock_fail_gone(call)
           : rc == XTC_E_POISONED ? lock_fail_poisoned(call)
                                  : xtc__wait_fail(call, rc);
}

/*
 * Takes the lock, waits for it or fails. Call it with the queue's lock, which it releases, and with
 * the holder's spare hold filled in. A try by a caller that holds the lock gets XTC_E_AGAIN rather
 * than XTC_E_DEADLK, since it does not wait.
 */
XTC_NOINLINE static int lock_enter(struct xtc__lock *lock, int64_t timeout_ns,
                                   struct xtc__holder *holder, const char *call,
                                   enum lock_purpose purpose) {
    unsigned faults = lock->faults;
    bool exclusive = holder->spare->exclusive;
    bool holds_it = lock_find_hold(lock, holder) != NULL;

    if (XTC_UNLIKELY(faults != 0) && (faults != XTC__LOCK_POISONED || purpose != LOCK_TO_REPAIR)) {
        xtc__waitq_unlock(&lock->queue);
        return faults == XTC__LOCK_POISONED ? lock_fail_poisoned(call) : lock_fail_gone(call);
    }
    if (lock_admits(lock, exclusive) &&
        (exclusive || holds_it ||
         (!lock->is_retrying && xtc__handoff_first(&lock->queue) == NULL))) {
        return lock_enter_at_once(lock, holder);
    }
    if (holds_it && purpose != LOCK_TO_TRY) {
        xtc__waitq_unlock(&lock->queue);
        return xtc__fail(XTC_E_DEADLK, call, "the caller holds the lock already");
    }
    return lock_wait(lock, timeout_ns, holder, call, purpose == LOCK_TO_REPAIR);
}

static int lock_fail_null(const char *call) {
    return xtc__fail(XTC_E_INVAL, call, "the lock is NULL, or has had no init at this address");
}

static int lock_take(struct xtc__lock *lock, int64_t timeout_ns, bool exclusive, const char *call,
                     enum lock_purpose purpose) {
    struct xtc__holder *holder;

    if (lock == NULL) {
        return lock_fail_null(call);
    }
    holder = xtc__holder_with_spare(call, xtc__current());
    if (holder == NULL) {
        return XTC_E_NOMEM;
    }
    holder->spare->lock = lock;
    holder->spare->exclusive = exclusive;
    xtc__waitq_lock(&lock->queue);
    return lock_enter(lock, timeout_ns, holder, call, purpose);
}

int xtc__lock_try(struct xtc__lock *lock, bool exclusive, const char *call) {
    return lock_take(lock, 0, exclusive, call, LOCK_TO_TRY);
}

/* The slow path of the checkpoint. It may yield, and fails if the lock is destroyed meanwhile. */
static int lock_checkpoint(const char *call, struct xtc__task *task, struct xtc__lock *lock) {
    bool destroyed;
    int rc;

    if (lock == NULL || lock->kind == XTC__LOCK_LWLOCK) {
        return xtc__checkpoint_slow(call, task);
    }
    rc = xtc__waitq_checkpoint(call, task, &lock->queue, xtc__lock_unref);
    if (rc != XTC_OK) {
        return rc;
    }
    xtc__waitq_lock(&lock->queue);
    destroyed = (lock->faults & XTC__LOCK_DESTROYED) != 0;
    xtc__waitq_unlock(&lock->queue);
    xtc__lock_unref(lock);
    return destroyed ? lock_fail_gone(call) : XTC_OK;
}

XTC_NOINLINE static int lock_acquire_slowly(struct xtc__lock *lock, int64_t timeout_ns,
                                            bool exclusive, const char *call,
                                            enum lock_purpose purpose) {
    struct xtc__task *task = xtc__current();
    int rc =
        task != NULL && !xtc__checkpoint_passes(task) ? lock_checkpoint(call, task, lock) : XTC_OK;

    return rc != XTC_OK ? rc : lock_take(lock, timeout_ns, exclusive, call, purpose);
}

int xtc__lock_acquire_to_repair(struct xtc__lock *lock, int64_t timeout_ns, const char *call) {
    return lock_acquire_slowly(lock, timeout_ns, true, call, LOCK_TO_REPAIR);
}

/* For speed, this makes no function call if the lock is free, and otherwise only a tail call. */
int xtc__lock_acquire(struct xtc__lock *lock, int64_t timeout_ns, bool exclusive,
                      const char *call) {
    struct xtc__task *task = xtc__current();
    struct xtc__holder *holder = xtc__holder_of(task);

    if (XTC_UNLIKELY(lock == NULL || holder == NULL || holder->spare == NULL ||
                     (task != NULL && !xtc__checkpoint_passes(task)) ||
                     !xtc__spin_try_lock(&lock->queue.lock, XTC__RANK_WAITQ))) {
        return lock_acquire_slowly(lock, timeout_ns, exclusive, call, LOCK_TO_USE);
    }
    holder->spare->lock = lock;
    holder->spare->exclusive = exclusive;
    if (XTC_UNLIKELY(!xtc__list_empty(&lock->holds) || lock->faults != 0 ||
                     (!exclusive && !xtc__list_empty(&lock->queue.sleepers)))) {
        return lock_enter(lock, timeout_ns, holder, call, LOCK_TO_USE);
    }
    return lock_enter_at_once(lock, holder);
}

/*
 * The slow path of a release. It serves the waiters, and drops the handle's reference if this was
 * the last hold on a destroyed lock. Call it with the queue's lock, which it releases.
 */
XTC_NOINLINE static int lock_pass_on(struct xtc__lock *lock, int64_t contended_ns) {
    struct xtc__contended what = {lock_wait_kind(lock), (uintptr_t)lock, NULL};
    int64_t held_ns = contended_ns != 0 ? xtc__history_clock() - contended_ns : 0;
    bool was_last = (lock->faults & XTC__LOCK_DESTROYED) != 0 && xtc__list_empty(&lock->holds);
    struct xtc__wake_list wakes = {0};

    lock_serve(&lock->queue, &wakes);
    xtc__waitq_unlock_and_wake(&lock->queue, &wakes);
    if (held_ns >= XTC__HISTORY_WAIT_MIN_NS) {
        xtc__history->held(what, held_ns);
    }
    if (was_last) {
        xtc__lock_unref(lock);
    }
    return XTC_OK;
}

/* Unlinks a hold and makes it a spare of its holder. The queue's lock must be held. */
static inline void lock_remove_hold(struct xtc__hold *hold) {
    xtc__list_remove(&hold->in_lock);
    xtc__list_remove(&hold->in_holder);
    xtc__holder_add_spare(hold->holder, hold);
}

/* Releases a hold on the lock. Call it with the queue's lock, which it releases. */
static inline int lock_release_hold(struct xtc__lock *lock, struct xtc__hold *hold) {
    XTC_ASSERT(hold->lock == lock);
    lock_remove_hold(hold);
    if (XTC_UNLIKELY(lock->faults != 0 ||
                     (!lock->is_retrying && !xtc__list_empty(&lock->queue.sleepers)))) {
        return lock_pass_on(lock, hold->contended_ns);
    }
    xtc__waitq_unlock(&lock->queue);
    return XTC_OK;
}

XTC_NOINLINE static int lock_release_slowly(struct xtc__lock *lock, const char *call) {
    struct xtc__hold *hold;

    if (lock == NULL) {
        return lock_fail_null(call);
    }
    xtc__waitq_lock(&lock->queue);
    hold = lock_find_hold(lock, xtc__holder_of(xtc__current()));
    if (hold == NULL) {
        xtc__waitq_unlock(&lock->queue);
        return xtc__fail(XTC_E_INVAL, call, "the caller does not hold the lock");
    }
    return lock_release_hold(lock, hold);
}

int xtc__lock_release(struct xtc__lock *lock, const char *call) {
    struct xtc__holder *holder = xtc__holder_of(xtc__current());

    /* The fast path, which makes at most a tail call, is for the lock that the caller took last. */
    if (XTC_LIKELY(holder != NULL && !xtc__list_empty(&holder->held))) {
        struct xtc__hold *hold = XTC_CONTAINER_OF(holder->held.prev, struct xtc__hold, in_holder);

        if (XTC_LIKELY(hold->lock == lock) &&
            xtc__spin_try_lock(&lock->queue.lock, XTC__RANK_WAITQ)) {
            return lock_release_hold(lock, hold);
        }
    }
    return lock_release_slowly(lock, call);
}

const struct xtc__hold *xtc__lock_own_hold(struct xtc__lock *lock) {
    const struct xtc__hold *hold;

    xtc__waitq_lock(&lock->queue);
    hold = lock_find_hold(lock, xtc__holder_of(xtc__current()));
    xtc__waitq_unlock(&lock->queue);
    return hold;
}

static void lock_describe(const struct xtc__lock *lock, char *line, size_t cap) {
    xtc__text_add(line, cap,
                  lock->kind == XTC__LOCK_AMUTEX    ? "mutex"
                  : lock->kind == XTC__LOCK_ARWLOCK ? "read-write lock"
                                                    : "lwlock of tranche ");
    if (lock->kind == XTC__LOCK_LWLOCK) {
        xtc__text_add_number(line, cap, lock->tranche);
    }
}

static bool lock_spares_repairer(const struct xtc__contender *contender) {
    return ((const struct lock_sleeper *)contender)->repairs;
}

/*
 * Gives `result` to every waiter, including a writer that is retrying, except those for which
 * `spares` returns true. The queue's lock must be held.
 */
static void lock_fail_sleepers(struct xtc__lock *lock, enum lock_result result,
                               bool (*spares)(const struct xtc__contender *),
                               struct xtc__wake_list *wakes) {
    XTC_LIST_EACH(link, &lock->queue.sleepers) {
        struct xtc__list *offered = &xtc__wait_group_at(link)->members[XTC__CONTENDER_OFFERED];

        /* A writer is told to retry only when there are no holds, so its offer is the only one. */
        if (lock->is_retrying && !xtc__list_empty(offered)) {
            xtc__handoff_requeue(&lock->queue, xtc__contender_at(offered->next));
            lock->is_retrying = false;
        }
    }
    xtc__handoff_finish_all(&lock->queue, result, spares, wakes);
}

void xtc__lock_abandon(struct xtc__hold *hold, const struct xtc__task *task) {
    struct xtc__lock *lock = hold->lock;
    uintptr_t address = (uintptr_t)lock;
    bool poisons = hold->exclusive;
    struct xtc__wake_list failed = {0};
    char who[384] = "";
    char what[32] = "";

    lock_describe(lock, what, sizeof what);
    if (task != NULL && task->kind != XTC__TASK_STACKLESS) {
        task->fiber_class->describe(task, who, sizeof who);
    } else {
        xtc__text_add(who, sizeof who, task != NULL ? "a task" : "a thread");
    }
    xtc__waitq_lock(&lock->queue);
    if (poisons) {
        lock->faults |= XTC__LOCK_POISONED;
        lock_fail_sleepers(lock, LOCK_POISONED, lock_spares_repairer, &failed);
    }
    (void)lock_release_hold(lock, hold);
    xtc__wake_list_send(&failed);
    xtc__report("%s ended holding the %s at %#" PRIxPTR ", which is %s", who, what, address,
                poisons ? "poisoned until it is repaired" : "released");
}

void xtc__lock_destroy(struct xtc__lock *lock) {
    struct xtc__holder *holder = xtc__holder_of(xtc__current());
    bool embedded = lock->kind == XTC__LOCK_LWLOCK;
    uintptr_t address = (uintptr_t)lock;
    struct xtc__wake_list wakes = {0};
    struct xtc__hold *own;
    char what[32] = "";
    bool in_use;

    lock_describe(lock, what, sizeof what);
    xtc__waitq_lock(&lock->queue);
    while ((own = lock_find_hold(lock, holder)) != NULL) {
        lock_remove_hold(own);
    }
    in_use =
        !xtc__list_empty(&lock->holds) || (embedded && !xtc__list_empty(&lock->queue.sleepers));
    if (embedded && in_use) {
        lock_serve(&lock->queue, &wakes);
    } else {
        lock->faults |= XTC__LOCK_DESTROYED;
        lock_fail_sleepers(lock, LOCK_GONE, NULL, &wakes);
    }
    xtc__waitq_unlock_and_wake(&lock->queue, &wakes);
    if (in_use) {
        xtc__report("the %s at %#" PRIxPTR " was destroyed while in use by others", what, address);
    } else if (!embedded) {
        xtc__lock_unref(lock);
    }
}

int xtc__lock_owner_died(struct xtc__lock *lock, const char *call) {
    bool died;

    if (lock == NULL) {
        return lock_fail_null(call);
    }
    xtc__waitq_lock(&lock->queue);
    died = (lock->faults & XTC__LOCK_POISONED) != 0;
    xtc__waitq_unlock(&lock->queue);
    return died;
}

int xtc__lock_mark_repaired(struct xtc__lock *lock, const char *call) {
    const struct xtc__hold *own;

    if (lock == NULL) {
        return lock_fail_null(call);
    }
    own = xtc__lock_own_hold(lock);
    if (own == NULL || !own->exclusive) {
        return xtc__fail(XTC_E_INVAL, call, "the caller does not hold the lock exclusively");
    }
    xtc__waitq_lock(&lock->queue);
    lock->faults &= (uint8_t)~XTC__LOCK_POISONED;
    xtc__waitq_unlock(&lock->queue);
    return XTC_OK;
}

int xtc__lock_holders(struct xtc__lock *lock, xtc_lock_holder_t *out, int cap, const char *call) {
    int count = 0;

    if (lock == NULL || cap < 0 || (out == NULL && cap != 0)) {
        return xtc__fail(XTC_E_INVAL, call, "the lock or the output is NULL, or its size negative");
    }
    xtc__waitq_lock(&lock->queue);
    XTC_LIST_EACH(link, &lock->holds) {
        const struct xtc__hold *hold = XTC_CONTAINER_OF(link, struct xtc__hold, in_lock);

        if (count < cap) {
            out[count] = (xtc_lock_holder_t){
                .pid = hold->holder->is_proc ? hold->holder->task_id : XTC_PID_NONE,
                .task = (xtc_task_t *)(uintptr_t)hold->holder->task_id,
                .exclusive = hold->exclusive,
            };
        }
        count++;
    }
    xtc__waitq_unlock(&lock->queue);
    return count;
}
