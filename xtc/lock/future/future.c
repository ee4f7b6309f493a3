/*
 * Futures and promises. A future becomes ready once enough results have been delivered to it. They
 * come from its *inputs*: either its promise, or the futures that it combines.
 *
 * A future has one reference for each input that has yet to deliver, and one for its handle, which
 * also covers a caller that waits on it. Combining a future uses up its handle and sets its
 * `parent` to the combined future. So references point only from an input to the future that
 * combines it. That lets a loop pass a result up a chain of any length, holding one lock at a time,
 * and means that freeing one future never frees another.
 */
#include "xtc/lock/future/future.h"

#include "xtc/base/report.h"
#include "xtc/lock/waitq.h"
#include "xtc/mem/block.h"
#include "xtc/proc/proc.h"

/* A promise is *broken* when its owner ends before it is used. */
enum { PROMISE_OPEN, PROMISE_USED, PROMISE_BROKEN };

/* Ties a promise to its owner's end. It holds a reference to the future. */
struct promise_tie {
    struct xtc__exit_link link;
    struct xtc_future *future;
};

/* The last two fields belong to the handle's user. */
struct xtc_promise {
    int state; /* atomic */
    xtc_pid_t owner;
    struct promise_tie *tie; /* valid only while `owner` is live */
};

struct future_result {
    intptr_t value;
    int status;
};

struct xtc_future {
    struct xtc__waitq queue;
    struct future_result result;  /* protected by the lock; never changes once it is ready */
    struct xtc_future *parent;    /* protected by the lock; the future that combines it, or NULL */
    struct xtc__waiter *selector; /* protected by the lock; a select that waits for it, or NULL */
    uint32_t selector_grant;
    int n_missing;  /* protected by the lock; the results needed until it is ready */
    bool wants_all; /* set at creation: it needs every input, not just the first */
    bool listed;    /* only the handle's user sets it, to find repeats in an array */
    struct xtc_promise promise;
};

static struct xtc_future *future_new(const char *call, int n_inputs, bool wants_all) {
    struct xtc_future *future = xtc__alloc(call, sizeof *future);

    if (future != NULL) {
        *future = (struct xtc_future){
            .result = {.value = wants_all ? n_inputs : 0, .status = XTC_OK},
            .n_missing = wants_all ? n_inputs : 1,
            .wants_all = wants_all,
        };
        xtc__waitq_init(&future->queue);
        future->queue.n_refs += (uint32_t)n_inputs;
    }
    return future;
}

static void future_unref(void *handle) {
    struct xtc_future *future = handle;

    if (xtc__waitq_unref(&future->queue)) {
        xtc_free(future);
    }
}

/* Records a result, and returns true if that makes the future ready. The lock must be held. */
static bool future_accept(struct xtc_future *future, struct future_result result) {
    if (future->n_missing == 0) {
        return false;
    }
    if (!future->wants_all) {
        future->result = result;
    } else if (future->result.status == XTC_OK) {
        future->result.status = result.status;
    }
    return --future->n_missing == 0;
}

/*
 * Delivers one input's result, and drops that input's reference. If the future becomes ready, its
 * own result is delivered to its parent, and so on up the chain.
 */
static void future_deliver(struct xtc_future *future, struct future_result result) {
    while (future != NULL) {
        struct xtc_future *parent = NULL;
        struct xtc__wake_list wakes = {NULL, NULL};
        struct xtc__wakeup wakeup = {0};

        xtc__waitq_lock(&future->queue);
        if (future_accept(future, result)) {
            struct xtc__sleeper *sleeper = xtc__waitq_first(&future->queue);

            if (sleeper != NULL) {
                xtc__wake_list_unlink_and_add(&wakes, sleeper, 1);
            }
            if (future->selector != NULL && xtc__waiter_claim(future->selector)) {
                wakeup = xtc__waiter_grant(future->selector, future->selector_grant);
            }
            result = future->result;
            parent = future->parent;
        }
        xtc__waitq_unlock_and_wake(&future->queue, &wakes);
        xtc__wakeup_send(&wakeup);
        future_unref(future);
        future = parent;
    }
}

int xtc_future_new_pair(xtc_promise_t **promise, xtc_future_t **future) {
    if (promise == NULL || future == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "promise or future is NULL");
    }
    *future = future_new(__func__, 1, false);
    *promise = *future != NULL ? &(*future)->promise : NULL;
    return *future != NULL ? XTC_OK : XTC_E_NOMEM;
}

/* ---- Promises ---- */

static struct xtc_future *promise_future(struct xtc_promise *promise) {
    return XTC_CONTAINER_OF(promise, struct xtc_future, promise);
}

static void promise_tie_free(struct promise_tie *tie) {
    future_unref(tie->future);
    xtc_free(tie);
}

static void promise_on_owners_exit(struct xtc__exit_link *link) {
    struct promise_tie *tie = XTC_CONTAINER_OF(link, struct promise_tie, link);
    int open = PROMISE_OPEN;

    if (XTC_CAS(&tie->future->promise.state, &open, PROMISE_BROKEN, ACQ_REL)) {
        future_deliver(tie->future, (struct future_result){0, XTC_E_ABORTED});
    }
    promise_tie_free(tie);
}

/* Leaves a promise with no owner. Returns false if that has ended, and so frees the tie itself. */
static bool promise_disown(struct xtc_promise *promise) {
    struct xtc__proc *owner = xtc__proc_find(promise->owner);
    uint64_t state;

    if (promise->owner == XTC_PID_NONE) {
        return true;
    }
    if (owner == NULL || !xtc__proc_lock_live(owner, promise->owner, &state)) {
        return false;
    }
    xtc__exit_waiter_remove(&promise->tie->link);
    xtc__proc_unlock(owner, state);
    promise->owner = XTC_PID_NONE;
    promise_tie_free(promise->tie);
    return true;
}

static int promise_fail_broken(const char *call) {
    return xtc__fail(XTC_E_ABORTED, call, "the promise was broken by the end of its owner");
}

int xtc_promise_set_owner(xtc_promise_t *promise, xtc_pid_t pid) {
    struct xtc__proc *owner = xtc__proc_find(pid);
    struct promise_tie *tie;
    uint64_t state;

    if (promise == NULL || XTC_LOAD(&promise->state, ACQUIRE) == PROMISE_USED) {
        return xtc__fail(XTC_E_INVAL, __func__, "the promise is NULL, or has been set or dropped");
    }
    if ((tie = xtc__alloc(__func__, sizeof *tie)) == NULL) {
        return XTC_E_NOMEM;
    }
    tie->future = promise_future(promise);
    xtc__waitq_ref(&tie->future->queue);
    if (!promise_disown(promise)) {
        promise_tie_free(tie);
        return promise_fail_broken(__func__);
    }
    if (owner == NULL || !xtc__proc_lock_live(owner, pid, &state)) {
        promise_tie_free(tie);
        return pid == XTC_PID_NONE ? XTC_OK : xtc__fail_dead(__func__, pid);
    }
    promise->owner = pid;
    promise->tie = tie;
    xtc__mailbox_add_exit_waiter(&owner->mailbox, &tie->link, promise_on_owners_exit);
    xtc__proc_unlock(owner, state);
    return XTC_OK;
}

int xtc_promise_set(xtc_promise_t *promise, intptr_t value, int status) {
    int was = PROMISE_OPEN;

    if (promise == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "promise is NULL");
    }
    xtc__runtime_enter();
    if (XTC_CAS(&promise->state, &was, PROMISE_USED, ACQ_REL)) {
        (void)promise_disown(promise);
        future_deliver(promise_future(promise), (struct future_result){value, status});
        return XTC_OK;
    }
    if (was == PROMISE_BROKEN) {
        return promise_fail_broken(__func__);
    }
    xtc__report("a promise was set or dropped twice; to have it dropped if a process ends, call "
                "xtc_promise_set_owner()");
    return xtc__fail(XTC_E_INVAL, __func__, "the promise has been set or dropped already");
}

void xtc_promise_drop(xtc_promise_t *promise) {
    if (promise != NULL) {
        (void)xtc_promise_set(promise, 0, XTC_E_ABORTED);
    }
}

void xtc_future_drop(xtc_future_t *future) {
    if (future != NULL) {
        future_unref(future);
    }
}

int xtc_future_ready(xtc_future_t *future) {
    bool ready;

    if (future == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "future is NULL");
    }
    xtc__waitq_lock(&future->queue);
    ready = future->n_missing == 0;
    xtc__waitq_unlock(&future->queue);
    return ready ? 1 : 0;
}

/* ---- Waiting ---- */

bool xtc__future_add_waiter(xtc_future_t *future, struct xtc__waiter *waiter, uint32_t value) {
    bool is_pending;

    xtc__waitq_lock(&future->queue);
    is_pending = future->n_missing != 0;
    future->selector = is_pending ? waiter : NULL;
    future->selector_grant = value;
    xtc__waitq_unlock(&future->queue);
    return is_pending;
}

void xtc__future_remove_waiter(xtc_future_t *future) {
    xtc__waitq_lock(&future->queue);
    future->selector = NULL;
    xtc__waitq_unlock(&future->queue);
}

/*
 * Waits until the future is ready, and returns XTC_OK. It returns XTC_E_INVAL if the caller cannot
 * wait, or a failure of xtc__wait(). It sets no last error.
 */
static int future_sleep(struct xtc_future *future, struct xtc__sleeper *sleeper,
                        int64_t timeout_ns) {
    bool can_wait = xtc__waiter_init(&sleeper->waiter);
    int rc;

    xtc__waitq_lock(&future->queue);
    if (future->n_missing == 0) {
        rc = XTC_OK;
    } else if (xtc__has_expired(timeout_ns)) {
        rc = XTC_E_AGAIN;
    } else if (!can_wait) {
        rc = XTC_E_INVAL;
    } else {
        xtc__sleeper_set_wait(sleeper, XTC_WAITS_FUTURE, (uintptr_t)future);
        xtc__list_append(&future->queue.sleepers, &sleeper->waiter.link);
        rc = xtc__waitq_sleep(&future->queue, sleeper, xtc__deadline_after(timeout_ns));
        if (rc == XTC_OK) {
            return rc;
        }
    }
    xtc__waitq_unlock(&future->queue);
    return rc;
}

/* Waits for the future's result. That uses up the handle, unless the wait times out. */
static int future_take(const char *call, struct xtc_future *future, intptr_t *value,
                       int64_t timeout_ns, bool is_timed) {
    struct future_result result = {0, XTC_OK};
    struct xtc__task *task = xtc__current();
    struct xtc__sleeper sleeper;
    int rc;

    if (value != NULL) {
        *value = 0;
    }
    if (future == NULL) {
        return xtc__fail(XTC_E_INVAL, call, "future is NULL");
    }
    if (task != NULL && !xtc__checkpoint_passes(task) &&
        (rc = xtc__checkpoint_holding(call, task, future_unref, future)) != XTC_OK) {
        return rc;
    }
    rc = future_sleep(future, &sleeper, timeout_ns);
    if (rc == XTC_OK) {
        result = future->result;
    }
    if (rc != XTC_E_AGAIN) {
        future_unref(future);
    }
    if (rc != XTC_OK) {
        return rc == XTC_E_INVAL ? xtc__fail_cannot_wait(call) : xtc__wait_fail(call, rc);
    }
    if (value != NULL) {
        *value = result.value;
    }
    if (is_timed && result.status == XTC_E_AGAIN) {
        return xtc__fail(XTC_E_ABORTED, call, "the promise was set with the status XTC_E_AGAIN");
    }
    if (result.status < 0) {
        return xtc__fail(result.status, call,
                         "the promise was dropped or lost its owner, or was set with this status");
    }
    return result.status;
}

int xtc_future_await(xtc_future_t *future, intptr_t *value) {
    return future_take(__func__, future, value, XTC_FOREVER, false);
}

int xtc_future_wait(xtc_future_t *future, intptr_t *value, int64_t timeout_ns) {
    return future_take(__func__, future, value, timeout_ns, true);
}

/* ---- Combining ---- */

/* Returns the index of the first future that is NULL or repeats an earlier one, or else `n`. */
static int future_first_unusable(struct xtc_future *const *futures, int n) {
    int n_usable = 0;

    while (n_usable < n && futures[n_usable] != NULL && !futures[n_usable]->listed) {
        futures[n_usable++]->listed = true;
    }
    for (int i = 0; i < n_usable; i++) {
        futures[i]->listed = false;
    }
    return n_usable;
}

/* Makes `input` an input of `parent`, and uses up the handle of `input`. */
static void future_forward(struct xtc_future *input, struct xtc_future *parent) {
    bool ready;

    xtc__waitq_lock(&input->queue);
    ready = input->n_missing == 0;
    input->parent = parent;
    xtc__waitq_unlock(&input->queue);
    if (ready) {
        future_deliver(parent, input->result);
    }
    future_unref(input);
}

static int future_combine(const char *call, struct xtc_future *const *futures, int n,
                          bool wants_all, struct xtc_future **out) {
    struct xtc_future *combined;
    int unusable;

    if (out == NULL || (futures == NULL && n != 0)) {
        return xtc__fail(XTC_E_INVAL, call, "futures or out is NULL");
    }
    if (n < (wants_all ? 0 : 1)) {
        return xtc__fail(XTC_E_INVAL, call, wants_all ? "n is negative" : "n is less than 1");
    }
    unusable = future_first_unusable(futures, n);
    if (unusable != n) {
        return xtc__fail_with(XTC_E_INVAL, call, "futures[%" PRIu64 "] is NULL or a repeat",
                              (uint64_t)unusable, 0);
    }
    combined = future_new(call, n, wants_all);
    if (combined == NULL) {
        return XTC_E_NOMEM;
    }
    for (int i = 0; i < n; i++) {
        future_forward(futures[i], combined);
    }
    *out = combined;
    return XTC_OK;
}

int xtc_future_when_all(xtc_future_t *const *futures, int n, xtc_future_t **out) {
    return future_combine(__func__, futures, n, true, out);
}

int xtc_future_when_any(xtc_future_t *const *futures, int n, xtc_future_t **out) {
    return future_combine(__func__, futures, n, false, out);
}
