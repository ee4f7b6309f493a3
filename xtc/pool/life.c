/* Creating and destroying a pool, and closing its items. */
#include <string.h>
#include <xtc_orc.h>

#include "xtc/mem/block.h"
#include "xtc/pool/pool.h"

enum { POOL_BUCKETS_MAX = 1 << 16 };

void xtc__pool_unref(void *pool) {
    if (xtc__waitq_unref(&((struct xtc_pool *)pool)->queue)) {
        xtc_free(pool);
    }
}

void xtc__pool_leave_place(struct xtc_pool *pool) {
    struct xtc__wake_list wakes = {0};
    struct xtc__sleeper *next;

    xtc__waitq_lock(&pool->queue);
    if ((next = xtc__waitq_first(&pool->queue)) != NULL) {
        xtc__wake_list_unlink_and_add(&wakes, next, XTC__POOL_HAS_PLACE);
    } else {
        pool->n_places--;
    }
    xtc__waitq_unlock_and_wake(&pool->queue, &wakes);
    if (next == NULL) {
        xtc__pool_unref(pool);
    }
}

/* A mask keeps a kill from ending the caller half way, and a deadline of 0 fails any wait. */
static void pool_call_close(const struct xtc_pool *pool, void *item) {
    struct xtc__task *self = xtc__current_fiber();
    struct xtc__time_limit own;

    if (self == NULL || self->fiber == NULL) {
        pool->opts.close(pool->opts.user, item);
        return;
    }
    own = xtc__time_limit_of(self);
    self->mask_depth++;
    xtc__deadline_shorten(self, 0);
    pool->opts.close(pool->opts.user, item);
    self->mask_depth--;
    xtc__time_limit_set(self, own);
}

void xtc__pool_free_item(struct xtc__pooled *pooled) {
    if (pooled->is_open && pooled->pool->opts.close != NULL) {
        pool_call_close(pooled->pool, pooled->item);
    }
    xtc_free(pooled);
}

void xtc__pool_close_item(struct xtc__pooled *pooled) {
    struct xtc_pool *pool = pooled->pool;

    xtc__pool_free_item(pooled);
    xtc__pool_leave_place(pool);
}

/* ---- Idle items ---- */

static struct xtc__pooled *pool_oldest_idle(struct xtc_pool *pool) {
    return xtc__list_empty(&pool->idle)
               ? NULL
               : XTC_CONTAINER_OF(pool->idle.next, struct xtc__pooled, link);
}

struct xtc__pooled *xtc__pool_take_expired(struct xtc_pool *pool) {
    struct xtc__pooled *oldest = pool_oldest_idle(pool);

    if (oldest == NULL ||
        !(pool->is_destroyed || (pool->opts.idle_ns != 0 &&
                                 xtc_clock_mono() - oldest->idle_since_ns >= pool->opts.idle_ns))) {
        return NULL;
    }
    xtc__list_remove(&oldest->link);
    return oldest;
}

/* What the keeper's end frees. A keeper may still be ending when the next one starts. */
struct pool_keeper {
    struct xtc__tie tie;
    struct xtc_pool *pool;
    bool has_resigned; /* it has cleared `has_keeper`, which may be a later keeper's by now */
};

/* It runs for as long as any item is idle. */
static void pool_keeper_main(void *arg) {
    struct pool_keeper *self = arg;
    struct xtc_pool *pool = self->pool;

    while (!self->has_resigned) {
        struct xtc__pooled *expired, *oldest;
        int64_t left_ns = 0;

        xtc__waitq_lock(&pool->queue);
        expired = pool->is_destroyed ? NULL : xtc__pool_take_expired(pool);
        oldest = pool->is_destroyed ? NULL : pool_oldest_idle(pool);
        if (expired == NULL && oldest != NULL) {
            left_ns = pool->opts.idle_ns - (xtc_clock_mono() - oldest->idle_since_ns);
        }
        self->has_resigned = expired == NULL && oldest == NULL;
        pool->has_keeper = !self->has_resigned;
        pool->keeper = xtc_self();
        XTC_POKE(&pool->keeper_is_closing, expired != NULL);
        xtc__waitq_unlock(&pool->queue);
        if (expired != NULL) {
            xtc__pool_close_item(expired);
            XTC_STORE(&pool->keeper_is_closing, false, RELEASE);
        } else if (oldest != NULL) {
            (void)xtc_proc_sleep(left_ns > 0 ? left_ns : 0);
        }
    }
}

static void pool_lose_keeper(struct xtc_pool *pool, bool has_resigned) {
    xtc__waitq_lock(&pool->queue);
    pool->has_keeper &= has_resigned;
    xtc__waitq_unlock(&pool->queue);
    xtc__pool_unref(pool);
}

static void pool_on_keepers_end(struct xtc__tie *tie) {
    struct pool_keeper *keeper = XTC_CONTAINER_OF(tie, struct pool_keeper, tie);

    pool_lose_keeper(keeper->pool, keeper->has_resigned);
    xtc_free(keeper);
}

/* If this fails, the next put tries again. Meanwhile each get closes what has expired. */
void xtc__pool_start_keeper(struct xtc_pool *pool) {
    static const struct xtc__tie_ops ops = {pool_on_keepers_end, NULL};
    struct pool_keeper *keeper = xtc_malloc(sizeof *keeper);
    xtc_pid_t pid = XTC_PID_NONE;

    if (keeper == NULL) {
        pool_lose_keeper(pool, false);
        return;
    }
    *keeper = (struct pool_keeper){.pool = pool};
    if (xtc_proc_spawn(xtc_loop_current(), pool_keeper_main, keeper,
                       &(xtc_proc_opts_t){.name = pool->name, .daemon = 1}, &pid) != XTC_OK ||
        !xtc__tie_bind(&keeper->tie, &ops, pid, 0)) {
        pool_on_keepers_end(&keeper->tie);
    }
}

/* ---- The pool itself ---- */

static int pool_check_opts(const char *call, const xtc_pool_opts_t *opts) {
    if (opts == NULL || opts->open == NULL) {
        return xtc__fail(XTC_E_INVAL, call, "the options have no `open` function");
    }
    if (!XTC_RESERVED_IS_ZEROED(opts)) {
        return xtc__fail_reserved(call);
    }
    if (opts->idle_ns < XTC_FOREVER) {
        return xtc__fail(XTC_E_INVAL, call, "idle_ns is negative");
    }
    return opts->name == NULL || strnlen(opts->name, XTC_PROC_NAME_MAX + 1) <= XTC_PROC_NAME_MAX
               ? XTC_OK
               : xtc__fail_with(XTC_E_RANGE, call, "the name is longer than %" PRIu64 " bytes",
                                XTC_PROC_NAME_MAX, 0);
}

int xtc_pool_create(const xtc_pool_opts_t *opts, xtc_pool_t **out) {
    struct xtc_pool *pool;
    const char *name;
    size_t max, n_buckets = 1;
    int rc;

    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    *out = NULL;
    if ((rc = pool_check_opts(__func__, opts)) != XTC_OK) {
        return rc;
    }
    name = opts->name != NULL ? opts->name : "pool";
    max = opts->max != 0 ? opts->max : XTC_POOL_DEFAULT_MAX;
    while (n_buckets < max && n_buckets < POOL_BUCKETS_MAX) {
        n_buckets *= 2;
    }
    if ((pool = xtc__alloc(__func__, sizeof *pool + n_buckets * sizeof pool->buckets[0])) == NULL) {
        return XTC_E_NOMEM;
    }
    *pool = (struct xtc_pool){.opts = *opts, .n_buckets = n_buckets};
    memset(pool->buckets, 0, n_buckets * sizeof pool->buckets[0]);
    pool->opts.name = memcpy(pool->name, name, strlen(name) + 1);
    pool->opts.max = max;
    pool->opts.idle_ns = opts->idle_ns != XTC_FOREVER ? opts->idle_ns : 0;
    xtc__waitq_init(&pool->queue);
    xtc__list_init(&pool->idle);
    xtc__list_init(&pool->out);
    *out = pool;
    return XTC_OK;
}

/* The caller of the destroy may free what `close` uses, so a close by the keeper must be over. */
static void pool_await_keepers_close(const struct xtc_pool *pool) {
    struct xtc__task *self = xtc__current_fiber();

    for (unsigned turn = 0; XTC_LOAD(&pool->keeper_is_closing, ACQUIRE); turn++) {
        if (self != NULL) {
            xtc__fiber_yield(self);
        }
        xtc__this_seam()->relax(turn);
    }
}

void xtc_pool_destroy(xtc_pool_t *pool) {
    struct xtc__pooled *idle;
    xtc_pid_t keeper;

    if (pool == NULL) {
        return;
    }
    xtc__runtime_enter();
    xtc__waitq_lock(&pool->queue);
    pool->is_destroyed = true;
    keeper = pool->keeper;
    xtc__waitq_unlock_and_wake_all(&pool->queue, XTC__POOL_DESTROYED);
    (void)xtc__proc_kill(keeper, xtc__state_kill(XTC_EXIT_SHUTDOWN));
    do {
        xtc__waitq_lock(&pool->queue);
        idle = xtc__pool_take_expired(pool);
        xtc__waitq_unlock(&pool->queue);
        if (idle != NULL) {
            xtc__pool_close_item(idle);
        }
    } while (idle != NULL);
    pool_await_keepers_close(pool);
    xtc__pool_unref(pool);
}
