#include "xtc/lock/lock.h"

#include <xtc_lwlock.h>

#include "xtc/base/report.h"
#include "xtc/base/text.h"

enum { LOCK_LOSSES_MAX = XTC_CAPACITY(4, 1) };

enum lock_verdict { LOCK_HANDED = 1, LOCK_RETRY, LOCK_GONE };

struct lock_sleeper {
    struct xtc__sleeper sleeper;
    struct xtc__hold *hold;
    int n_losses; /* under the queue's lock */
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

XTC_INLINE struct xtc__hold *lock_first_hold(const struct xtc__lock *lock) {
    return XTC_CONTAINER_OF(lock->holds.next, struct xtc__hold, in_lock);
}

/* From here to lock_sleep(), the queue is locked. */

XTC_INLINE bool lock_admits(const struct xtc__lock *lock, bool exclusive) {
    return xtc__list_empty(&lock->holds) || (!exclusive && !lock_first_hold(lock)->exclusive);
}

/* A hold is in both lists, so walking them in step ends with the shorter. */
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

/* Lets the front of the queue go on, as far as it can. One that is retrying sees to itself. */
static void lock_promote(struct xtc__lock *lock, struct xtc__picks *picks) {
    struct xtc__sleeper *sleeper;

    while ((sleeper = xtc__waitq_first(&lock->queue)) != NULL && sleeper->verdict == 0) {
        struct lock_sleeper *front = (struct lock_sleeper *)sleeper;

        if (!lock_admits(lock, front->hold->exclusive)) {
            return;
        }
        if (front->hold->exclusive && front->n_losses < LOCK_LOSSES_MAX) {
            xtc__pick(picks, sleeper, LOCK_RETRY);
        } else {
            xtc__list_append(&lock->holds, &front->hold->in_lock);
            xtc__pick_out(picks, sleeper, LOCK_HANDED);
        }
    }
}

static struct xtc__sleep_label lock_label(struct xtc__lock *lock, bool exclusive) {
    struct xtc__sleep_label label = {XTC__WHY_SYNC, (uintptr_t)&lock->queue.lock, lock->kind, 0,
                                     (uintptr_t)lock};

    if (lock->kind == XTC__LOCK_ARWLOCK) {
        label.lock_mode = exclusive ? 1 : 0;
    } else if (lock->kind == XTC__LOCK_LWLOCK) {
        label.why = XTC__WHY_LWLOCK;
        label.object = (uintptr_t)lock;
        label.lock_mode = exclusive ? XTC_LW_EXCLUSIVE : XTC_LW_SHARED;
    }
    return label;
}

/* Unlocks the queue. XTC_E_INVAL: the lock was destroyed. It sets no error. */
static int lock_sleep(struct xtc__lock *lock, struct lock_sleeper *self, int64_t deadline_ns) {
    struct xtc__sleep_label label = lock_label(lock, self->hold->exclusive);
    struct xtc__list *link = &self->sleeper.waiter.link;
    struct xtc__picks picks = {0};
    int rc;

    xtc__list_append(&lock->queue.sleepers, link);
    while ((rc = xtc__waitq_sleep(&lock->queue, &self->sleeper, &label, deadline_ns)) == XTC_OK) {
        if (self->sleeper.verdict != LOCK_RETRY) {
            return self->sleeper.verdict == LOCK_HANDED ? XTC_OK : XTC_E_INVAL;
        }
        xtc__waitq_lock(&lock->queue);
        if (lock->destroyed || lock_admits(lock, true)) {
            xtc__list_remove(link);
            rc = lock->destroyed ? XTC_E_INVAL : XTC_OK;
            if (rc == XTC_OK) {
                xtc__list_append(&lock->holds, &self->hold->in_lock);
            }
            break;
        }
        self->n_losses++;
    }
    lock_promote(lock, &picks);
    xtc__waitq_unlock_and_wake(&lock->queue, &picks);
    return rc;
}

/* Unlocks the queue. */
XTC_INLINE int lock_enter_at_once(struct xtc__lock *lock, struct xtc__holder *holder) {
    struct xtc__hold *hold = holder->spare;

    xtc__holder_keep(holder);
    xtc__list_append(&lock->holds, &hold->in_lock);
    xtc__waitq_unlock(&lock->queue);
    return XTC_OK;
}

static int lock_fail_gone(const char *call) {
    return xtc__fail(XTC_E_INVAL, call, "the lock has been destroyed");
}

/* With the queue locked, and the holder's spare hold filled in. A try is never a deadlock. */
XTC_NOINLINE static int lock_enter(struct xtc__lock *lock, int64_t timeout_ns,
                                   struct xtc__holder *holder, const char *call, bool is_try) {
    struct lock_sleeper self = {.hold = holder->spare};
    const struct xtc__hold *own = lock_find_hold(lock, holder);
    bool can_wait = xtc__waiter_init(&self.sleeper.waiter);
    bool destroyed = lock->destroyed;
    int rc;

    if (!destroyed && lock_admits(lock, self.hold->exclusive) &&
        (self.hold->exclusive || own != NULL || xtc__list_empty(&lock->queue.sleepers))) {
        return lock_enter_at_once(lock, holder);
    }
    if (destroyed || own != NULL || xtc__has_expired(timeout_ns) || !can_wait) {
        xtc__waitq_unlock(&lock->queue);
        if (destroyed) {
            return lock_fail_gone(call);
        }
        if (own != NULL && !is_try) {
            return xtc__fail(XTC_E_DEADLK, call, "the caller holds the lock already");
        }
        return xtc__has_expired(timeout_ns) ? xtc__fail(XTC_E_AGAIN, call, "the lock is taken")
                                            : xtc__fail_cannot_wait(call);
    }
    /* An lwlock is never freed under its sleepers, and may be as soon as one has left it. */
    if (lock->kind == XTC__LOCK_LWLOCK) {
        rc = lock_sleep(lock, &self, xtc__deadline_after(timeout_ns));
    } else {
        xtc__waitq_ref(&lock->queue);
        rc = lock_sleep(lock, &self, xtc__deadline_after(timeout_ns));
        xtc__lock_unref(lock);
    }
    if (rc == XTC_OK) {
        xtc__holder_keep(holder);
        return XTC_OK;
    }
    return rc == XTC_E_INVAL ? lock_fail_gone(call) : xtc__sleep_fail(call, &self.sleeper, rc);
}

static int lock_fail_null(const char *call) {
    return xtc__fail(XTC_E_INVAL, call, "the lock is NULL");
}

static int lock_take(struct xtc__lock *lock, int64_t timeout_ns, bool exclusive, const char *call,
                     bool is_try) {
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
    return lock_enter(lock, timeout_ns, holder, call, is_try);
}

int xtc__lock_try(struct xtc__lock *lock, bool exclusive, const char *call) {
    return lock_take(lock, 0, exclusive, call, true);
}

static int lock_give_way(const char *call, struct xtc__task *task, struct xtc__lock *lock) {
    bool destroyed;
    int rc;

    if (lock == NULL || lock->kind == XTC__LOCK_LWLOCK) {
        return xtc__checkpoint_slow(call, task);
    }
    rc = xtc__waitq_give_way(call, task, &lock->queue, xtc__lock_unref);
    if (rc != XTC_OK) {
        return rc;
    }
    xtc__waitq_lock(&lock->queue);
    destroyed = lock->destroyed;
    xtc__waitq_unlock(&lock->queue);
    xtc__lock_unref(lock);
    return destroyed ? lock_fail_gone(call) : XTC_OK;
}

XTC_NOINLINE static int lock_acquire_slowly(struct xtc__lock *lock, int64_t timeout_ns,
                                            bool exclusive, const char *call) {
    struct xtc__task *task = xtc__current();
    int rc =
        task != NULL && !xtc__checkpoint_passes(task) ? lock_give_way(call, task, lock) : XTC_OK;

    return rc != XTC_OK ? rc : lock_take(lock, timeout_ns, exclusive, call, false);
}

/* With a free lock this makes no call, and otherwise only a tail call; as does the release. */
int xtc__lock_acquire(struct xtc__lock *lock, int64_t timeout_ns, bool exclusive,
                      const char *call) {
    struct xtc__task *task = xtc__current();
    struct xtc__holder *holder = xtc__holder_of(task);

    if (XTC_UNLIKELY(lock == NULL || holder == NULL || holder->spare == NULL ||
                     (task != NULL && !xtc__checkpoint_passes(task)) ||
                     !xtc__spin_try_lock(&lock->queue.lock, XTC__RANK_WAITQ))) {
        return lock_acquire_slowly(lock, timeout_ns, exclusive, call);
    }
    holder->spare->lock = lock;
    holder->spare->exclusive = exclusive;
    if (XTC_UNLIKELY(!xtc__list_empty(&lock->holds) || lock->destroyed ||
                     (!exclusive && !xtc__list_empty(&lock->queue.sleepers)))) {
        return lock_enter(lock, timeout_ns, holder, call, false);
    }
    return lock_enter_at_once(lock, holder);
}

XTC_NOINLINE static int lock_pass_on(struct xtc__lock *lock) {
    bool was_last = lock->destroyed && xtc__list_empty(&lock->holds);
    struct xtc__picks picks = {0};

    lock_promote(lock, &picks);
    xtc__waitq_unlock_and_wake(&lock->queue, &picks);
    if (was_last) {
        xtc__lock_unref(lock);
    }
    return XTC_OK;
}

/* With the queue locked, as is the next. */
XTC_INLINE void lock_remove_hold(struct xtc__hold *hold) {
    xtc__list_remove(&hold->in_lock);
    xtc__list_remove(&hold->in_holder);
    xtc__holder_add_spare(hold->holder, hold);
}

/* Unlocks the queue. */
XTC_INLINE int lock_let_go(struct xtc__lock *lock, struct xtc__hold *hold) {
    const struct xtc__sleeper *front = xtc__waitq_first(&lock->queue);

    lock_remove_hold(hold);
    if (XTC_UNLIKELY(lock->destroyed || (front != NULL && front->verdict == 0))) {
        return lock_pass_on(lock);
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
    return lock_let_go(lock, hold);
}

int xtc__lock_release(struct xtc__lock *lock, const char *call) {
    struct xtc__holder *holder = xtc__holder_of(xtc__current());

    /* Most often it is the lock that the caller took last. */
    if (XTC_LIKELY(holder != NULL && !xtc__list_empty(&holder->held))) {
        struct xtc__hold *hold = XTC_CONTAINER_OF(holder->held.prev, struct xtc__hold, in_holder);

        if (XTC_LIKELY(hold->lock == lock) &&
            xtc__spin_try_lock(&lock->queue.lock, XTC__RANK_WAITQ)) {
            return lock_let_go(lock, hold);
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

void xtc__lock_abandon(struct xtc__hold *hold, const struct xtc__task *task) {
    struct xtc__lock *lock = hold->lock;
    uintptr_t address = (uintptr_t)lock;
    char who[384] = "";
    char what[32] = "";

    lock_describe(lock, what, sizeof what);
    if (task != NULL && task->kind != XTC__TASK_STACKLESS) {
        task->fiber_class->describe(task, who, sizeof who);
    } else {
        xtc__text_add(who, sizeof who, task != NULL ? "a task" : "a thread");
    }
    xtc__waitq_lock(&lock->queue);
    lock->owner_died = lock->owner_died || hold->exclusive;
    (void)lock_let_go(lock, hold);
    xtc__report("%s ended holding the %s at %#" PRIxPTR ", which is released", who, what, address);
}

/* With the queue locked. */
static void lock_fail_sleepers(struct xtc__lock *lock, struct xtc__picks *picks) {
    for (struct xtc__list *link = lock->queue.sleepers.next; link != &lock->queue.sleepers;) {
        struct xtc__sleeper *sleeper = xtc__sleeper_of(link);

        link = link->next;
        if (sleeper->verdict == 0) {
            xtc__pick_out(picks, sleeper, LOCK_GONE);
        }
    }
}

void xtc__lock_destroy(struct xtc__lock *lock) {
    struct xtc__holder *holder = xtc__holder_of(xtc__current());
    bool embedded = lock->kind == XTC__LOCK_LWLOCK;
    uintptr_t address = (uintptr_t)lock;
    struct xtc__picks picks = {0};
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
        lock_promote(lock, &picks);
    } else {
        lock->destroyed = true;
        lock_fail_sleepers(lock, &picks);
    }
    xtc__waitq_unlock_and_wake(&lock->queue, &picks);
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
    died = lock->owner_died;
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
    lock->owner_died = false;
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

int xtc__lock_peek_holders(struct xtc__lock *lock, uint64_t *out, int cap) {
    int count = 0;

    if (!xtc__spin_try_out_of_order(&lock->queue.lock)) {
        return -1;
    }
    for (struct xtc__list *link = lock->holds.next; link != &lock->holds && count < cap;
         link = link->next) {
        out[count++] = XTC_CONTAINER_OF(link, struct xtc__hold, in_lock)->holder->task_id;
    }
    xtc__spin_unlock_out_of_order(&lock->queue.lock);
    return count;
}
