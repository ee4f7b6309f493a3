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
#include <xtc_future.h>

#include "xtc/base/report.h"
#include "xtc/lock/waitq.h"
#include "xtc/mem/block.h"

struct xtc_promise {
    bool is_used;
};

struct future_result {
    intptr_t value;
    int status;
};

struct xtc_future {
    struct xtc__waitq queue;
    struct future_result result; /* protected by the lock; never changes once it is ready */
    struct xtc_future *parent;   /* protected by the lock; the future that combines it, or NULL */
    int n_missing;               /* protected by the lock; the results needed until it is ready */
    bool wants_all;              /* set at creation: it needs every input, not just the first */
    bool listed;                 /* only the handle's user sets it, to find repeats in an array */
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

        xtc__waitq_lock(&future->queue);
        if (future_accept(future, result)) {
            struct xtc__sleeper *sleeper = xtc__waitq_first(&future->queue);

            if (sleeper != NULL) {
                xtc__wake_list_unlink_and_add(&wakes, sleeper, 1);
            }
            result = future->result;
            parent = future->parent;
        }
        xtc__waitq_unlock_and_wake(&future->queue, &wakes);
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

int xtc_promise_set(xtc_promise_t *promise, intptr_t value, int status) {
    if (promise == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "promise is NULL");
    }
    if (promise->is_used) {
        xtc__report("a promise was set or dropped twice; pop a hook that drops it before the set");
        return xtc__fail(XTC_E_INVAL, __func__, "the promise has been set or dropped already");
    }
    promise->is_used = true;
    future_deliver(XTC_CONTAINER_OF(promise, struct xtc_future, promise),
                   (struct future_result){value, status});
    return XTC_OK;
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
        return xtc__fail(result.status, call, "the promise was dropped, or set with this status");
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
