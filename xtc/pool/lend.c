/* Getting an item from a pool, and giving it back. */
#include <stdio.h>
#include <string.h>

#include "xtc/mem/block.h"
#include "xtc/pool/pool.h"
#include "xtc/sched/record/history.h"

/* ---- The items that are out. The caller of these holds the pool's lock. ---- */

static struct xtc__pooled **lend_bucket(struct xtc_pool *pool, const void *item) {
    uint64_t hash = (uint64_t)(uintptr_t)item * UINT64_C(0x9e3779b97f4a7c15);

    return &pool->buckets[(hash >> 40) & (pool->n_buckets - 1)];
}

static void lend_add(struct xtc__pooled *pooled) {
    struct xtc__pooled **bucket = lend_bucket(pooled->pool, pooled->item);

    pooled->same_bucket = *bucket;
    *bucket = pooled;
}

static void lend_remove(struct xtc__pooled *pooled) {
    struct xtc__pooled **at = lend_bucket(pooled->pool, pooled->item);

    xtc__list_remove(&pooled->link);
    if (pooled->is_open) {
        while (*at != pooled) {
            at = &(*at)->same_bucket;
        }
        *at = pooled->same_bucket;
    }
}

/* Items may be equal, as in a pool that only counts. The caller's own is then preferred. */
static struct xtc__pooled *lend_find(struct xtc_pool *pool, const void *item) {
    struct xtc__pooled *found = NULL;

    for (struct xtc__pooled *each = *lend_bucket(pool, item); each != NULL;
         each = each->same_bucket) {
        if (each->item == item && (found = each)->tie.owner == xtc_self()) {
            break;
        }
    }
    return found;
}

static void lend_on_holders_end(struct xtc__tie *tie) {
    struct xtc__pooled *pooled = XTC_CONTAINER_OF(tie, struct xtc__pooled, tie);

    xtc__waitq_lock(&pooled->pool->queue);
    lend_remove(pooled);
    xtc__waitq_unlock(&pooled->pool->queue);
    xtc__pool_close_item(pooled);
}

/* For an item that another pool's `open` has got. Nobody else knows of it yet. */
static void lend_disown(uint64_t address) {
    struct xtc__pooled *pooled = (struct xtc__pooled *)(uintptr_t)address;

    xtc__waitq_lock(&pooled->pool->queue);
    (void)xtc__tie_release(&pooled->tie);
    xtc__waitq_unlock(&pooled->pool->queue);
}

/* Makes the caller the holder, or the opener. */
static void lend_to_caller(struct xtc__pooled *pooled) {
    static const struct xtc__tie_ops ops = {lend_on_holders_end, lend_disown};

    (void)xtc__tie_bind(&pooled->tie, &ops, xtc_self(), (uintptr_t)pooled);
    pooled->lent_ns = xtc__history_clock();
    xtc__list_append(&pooled->pool->out, &pooled->link);
    if (pooled->is_open) {
        lend_add(pooled);
    }
}

/* ---- Getting ---- */

/* Calls `open` in unwind mode, with `deadline_ns` as a deadline. */
static int lend_call_open(const struct xtc_pool *pool, int64_t deadline_ns, void **item) {
    struct xtc__task *self = xtc__current_fiber();
    struct xtc__time_limit own;
    bool unwinds;
    int rc;

    if (self == NULL) {
        return pool->opts.open(pool->opts.user, item);
    }
    own = xtc__time_limit_of(self);
    unwinds = self->unwinds;
    self->unwinds = true;
    xtc__deadline_shorten(self, deadline_ns);
    rc = pool->opts.open(pool->opts.user, item);
    xtc__time_limit_set(self, own);
    self->unwinds = unwinds;
    return rc == XTC_E_DEADLINE && !xtc__deadline_is_due(self) && xtc_clock_mono() >= deadline_ns
               ? xtc__fail_now(XTC_E_AGAIN, 0, "xtc_pool_get", "timed out opening an item of %s",
                               pool->name)
               : rc;
}

/* Opens an item in the place that the caller has. It may act on a kill. */
static int lend_open(const char *call, struct xtc_pool *pool, int64_t deadline_ns, void **item) {
    struct xtc__pooled *pooled = xtc__alloc(call, sizeof *pooled);
    struct xtc__task *self = xtc__current_fiber();
    void *opened = NULL;
    int rc;

    if (pooled == NULL) {
        xtc__pool_leave_place(pool);
        return XTC_E_NOMEM;
    }
    *pooled = (struct xtc__pooled){.pool = pool};
    xtc__waitq_lock(&pool->queue);
    lend_to_caller(pooled);
    xtc__waitq_unlock(&pool->queue);
    rc = lend_call_open(pool, deadline_ns, &opened);
    if (rc == XTC_OK && xtc__proc_self() != NULL) {
        xtc__ties_disown_since(&pooled->tie);
    }
    xtc__waitq_lock(&pool->queue);
    if (rc == XTC_OK) {
        pooled->is_open = true;
        *item = pooled->item = opened;
        lend_add(pooled);
    } else {
        (void)xtc__tie_release(&pooled->tie);
        lend_remove(pooled);
    }
    xtc__waitq_unlock(&pool->queue);
    if (rc == XTC_OK) {
        return XTC_OK;
    }
    xtc__pool_close_item(pooled);
    return self != NULL && xtc__kill_is_fatal(self) ? xtc__kill_deliver(call, self) : rc;
}

static bool lend_describe_wait(const struct xtc__waiter *waiter, xtc_proc_detail_t *out) {
    struct xtc_pool *pool = (struct xtc_pool *)waiter->wait.object;

    if (!xtc__spin_try_out_of_order(&pool->queue.lock)) {
        return false;
    }
    (void)snprintf(out->wait_text, sizeof out->wait_text, "%.200s (all %zu in use)", pool->name,
                   pool->opts.max);
    for (struct xtc__list *link = pool->out.next;
         link != &pool->out && out->n_blockers < XTC_BLOCKERS_MAX; link = link->next) {
        out->blockers[out->n_blockers++] =
            XTC_CONTAINER_OF(link, struct xtc__pooled, link)->tie.owner;
    }
    xtc__spin_unlock_out_of_order(&pool->queue.lock);
    return true;
}

/*
 * Waits for an item or a place. Returns the verdict, or a failure of xtc__wait() or XTC_E_INVAL.
 * Call it with the pool's lock, which it releases.
 */
static int lend_wait(struct xtc_pool *pool, int64_t timeout_ns, int64_t deadline_ns,
                     struct xtc__pooled **handed) {
    static const struct xtc__wait_ops ops = {.withdraw = xtc__waitq_withdraw,
                                             .describe = lend_describe_wait};
    struct xtc__pool_getter self = {.handed = NULL};
    int64_t began_ns = 0, waited_ns;
    int rc = xtc__has_expired(timeout_ns)             ? XTC_E_AGAIN
             : xtc__waiter_init(&self.sleeper.waiter) ? XTC_OK
                                                      : XTC_E_INVAL;

    if (rc == XTC_OK) {
        began_ns = xtc__history_clock();
        self.sleeper.waiter.wait =
            (struct xtc__wait_desc){XTC_WAITS_POOL_ITEM, &ops, (uintptr_t)pool, 0};
        xtc__list_append(&pool->queue.sleepers, &self.sleeper.waiter.link);
        rc = xtc__waitq_sleep(&pool->queue, &self.sleeper, deadline_ns);
    }
    if (rc != XTC_OK) {
        xtc__waitq_unlock(&pool->queue);
    }
    waited_ns = began_ns != 0 ? xtc__history_clock() - began_ns : 0;
    if (waited_ns >= XTC__HISTORY_WAIT_MIN_NS) {
        xtc__history->waited(
            (struct xtc__contended){XTC_WAITS_POOL_ITEM, (uintptr_t)pool, pool->name}, waited_ns);
    }
    *handed = self.handed;
    return rc != XTC_OK ? rc : (int)self.sleeper.verdict;
}

/* Takes an idle item into `*pooled`, or a place. Returns as lend_wait() does. */
static int lend_take(struct xtc_pool *pool, int64_t timeout_ns, int64_t deadline_ns,
                     struct xtc__pooled **pooled) {
    int verdict;

    xtc__waitq_lock(&pool->queue);
    while ((*pooled = xtc__pool_take_expired(pool)) != NULL) {
        xtc__waitq_unlock(&pool->queue);
        xtc__pool_close_item(*pooled);
        xtc__waitq_lock(&pool->queue);
    }
    if (pool->is_destroyed) {
        verdict = XTC__POOL_DESTROYED;
    } else if (!xtc__list_empty(&pool->idle)) {
        *pooled = XTC_CONTAINER_OF(pool->idle.prev, struct xtc__pooled, link);
        xtc__list_remove(&(*pooled)->link);
        verdict = XTC__POOL_HAS_ITEM;
    } else if (pool->n_places < pool->opts.max) {
        pool->n_places++;
        xtc__waitq_ref(&pool->queue);
        verdict = XTC__POOL_HAS_PLACE;
    } else {
        return lend_wait(pool, timeout_ns, deadline_ns, pooled);
    }
    xtc__waitq_unlock(&pool->queue);
    return verdict;
}

/*
 * Accepts an item, or with a NULL `pooled` a place. If the pool has been destroyed since that was
 * handed over, it gives it up instead, and returns false.
 */
static bool lend_accept(struct xtc_pool *pool, struct xtc__pooled *pooled, void **item) {
    bool is_destroyed;

    xtc__waitq_lock(&pool->queue);
    is_destroyed = pool->is_destroyed;
    if (!is_destroyed && pooled != NULL) {
        lend_to_caller(pooled);
        *item = pooled->item;
    }
    xtc__waitq_unlock(&pool->queue);
    if (is_destroyed && pooled != NULL) {
        xtc__pool_close_item(pooled);
    } else if (is_destroyed) {
        xtc__pool_leave_place(pool);
    }
    return !is_destroyed;
}

/* Replaces an item that the caller has just been lent, if it is no longer usable. */
static int lend_check(const char *call, struct xtc__pooled *pooled, int64_t deadline_ns,
                      void **item) {
    struct xtc_pool *pool = pooled->pool;

    if (pool->opts.is_usable == NULL || pool->opts.is_usable(pool->opts.user, *item) != 0) {
        return XTC_OK;
    }
    *item = NULL;
    xtc__waitq_lock(&pool->queue);
    (void)xtc__tie_release(&pooled->tie);
    lend_remove(pooled);
    xtc__waitq_unlock(&pool->queue);
    xtc__pool_free_item(pooled);
    return lend_open(call, pool, deadline_ns, item);
}

int xtc_pool_get(xtc_pool_t *pool, void **item, int64_t timeout_ns) {
    struct xtc__task *self = xtc__current_fiber();
    struct xtc__pooled *pooled = NULL;
    int64_t deadline_ns;
    int verdict;

    if (pool == NULL || item == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the pool or the output is NULL");
    }
    *item = NULL;
    xtc__runtime_enter();
    if (self == NULL || xtc__checkpoint_passes(self)) {
        xtc__waitq_ref(&pool->queue);
    } else if ((verdict = xtc__waitq_checkpoint(__func__, self, &pool->queue, xtc__pool_unref)) !=
               XTC_OK) {
        return verdict;
    }
    deadline_ns = xtc__deadline_after(timeout_ns);
    verdict = lend_take(pool, timeout_ns, deadline_ns, &pooled);
    if (verdict == XTC__POOL_HAS_ITEM || verdict == XTC__POOL_HAS_PLACE) {
        verdict = lend_accept(pool, pooled, item) ? verdict : XTC__POOL_DESTROYED;
    } else if (verdict == XTC_E_AGAIN) {
        (void)xtc__fail_now(verdict, 0, __func__, "timed out, as all %zu items of %s are in use",
                            pool->opts.max, pool->name);
    }
    xtc__pool_unref(pool); /* a place has a reference of its own */
    switch (verdict) {
    case XTC__POOL_HAS_ITEM:
        return lend_check(__func__, pooled, deadline_ns, item);
    case XTC__POOL_HAS_PLACE:
        return lend_open(__func__, pool, deadline_ns, item);
    case XTC__POOL_DESTROYED:
        return xtc__fail(XTC_E_CLOSED, __func__, "the pool has been destroyed");
    case XTC_E_INVAL:
        return xtc__fail_cannot_wait(__func__);
    default:
        return verdict == XTC_E_AGAIN ? verdict : xtc__wait_fail(__func__, verdict);
    }
}

/* ---- Giving back ---- */

/* Gives an item to the first waiter, or makes it idle. It releases the pool's lock. */
static void lend_keep(struct xtc_pool *pool, struct xtc__pooled *pooled) {
    struct xtc__sleeper *next = xtc__waitq_first(&pool->queue);
    struct xtc__wake_list wakes = {0};
    bool needs_keeper = false;

    if (next != NULL) {
        XTC_CONTAINER_OF(next, struct xtc__pool_getter, sleeper)->handed = pooled;
        xtc__wake_list_unlink_and_add(&wakes, next, XTC__POOL_HAS_ITEM);
    } else {
        pooled->idle_since_ns = pool->opts.idle_ns != 0 ? xtc_clock_mono() : 0;
        xtc__list_append(&pool->idle, &pooled->link);
        needs_keeper = pool->opts.idle_ns != 0 && !pool->has_keeper && xtc_loop_current() != NULL;
    }
    if (needs_keeper) {
        pool->has_keeper = true;
        xtc__waitq_ref(&pool->queue);
    }
    xtc__waitq_unlock_and_wake(&pool->queue, &wakes);
    if (needs_keeper) {
        xtc__pool_start_keeper(pool);
    }
}

static int lend_give_back(const char *call, struct xtc_pool *pool, void *item, bool keeps) {
    struct xtc__pooled *pooled;
    char name[sizeof((struct xtc_pool *)NULL)->name];
    int64_t held_ns;

    if (pool == NULL) {
        return xtc__fail(XTC_E_INVAL, call, "the pool is NULL");
    }
    xtc__runtime_enter();
    xtc__waitq_lock(&pool->queue);
    if ((pooled = lend_find(pool, item)) == NULL || !xtc__tie_release(&pooled->tie)) {
        xtc__waitq_unlock(&pool->queue);
        return xtc__fail(XTC_E_INVAL, call,
                         "the item is not this pool's, was given back, or its holder has ended");
    }
    lend_remove(pooled);
    held_ns = pooled->lent_ns != 0 && xtc__waitq_first(&pool->queue) != NULL
                  ? xtc__history_clock() - pooled->lent_ns
                  : 0;
    if (held_ns >= XTC__HISTORY_WAIT_MIN_NS) {
        memcpy(name, pool->name, sizeof name); /* the pool may be gone once it is unlocked */
    }
    if (keeps && !pool->is_destroyed) {
        lend_keep(pool, pooled);
    } else {
        xtc__waitq_unlock(&pool->queue);
        xtc__pool_close_item(pooled);
    }
    if (held_ns >= XTC__HISTORY_WAIT_MIN_NS) {
        xtc__history->held((struct xtc__contended){XTC_WAITS_POOL_ITEM, (uintptr_t)pool, name},
                           held_ns);
    }
    return XTC_OK;
}

int xtc_pool_put(xtc_pool_t *pool, void *item) {
    return lend_give_back(__func__, pool, item, true);
}

int xtc_pool_discard(xtc_pool_t *pool, void *item) {
    return lend_give_back(__func__, pool, item, false);
}
