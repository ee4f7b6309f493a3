/*
 * The blocking pool. Work is QUEUED, then RUNNING, then DONE. If the queue is full, it is first
 * WAITING for room. Its caller may withdraw it until it runs. After that, a caller that gives up
 * can leave the work only if it has a `discard`, and the work is then ORPHANED.
 *
 * Work waits for room only while the queue is full, and is queued only while the pool has a thread.
 * A thread that ends joins the one that ended before it, so at most one is ever left to be joined.
 *
 * The program has one pool. Each simulation has another, whose threads are made by its seam.
 */
#include "xtc/blocking/pool.h"

#include <stdlib.h>

#include "platforms/os/cancel.h"
#include "platforms/os/os.h"
#include "probes/probes.h"
#include "xtc/base/fork.h"
#include "xtc/base/mutex.h"
#include "xtc/sched/record/thread_list.h"

#define POOL_IDLE_NS (10 * XTC_SEC)

enum { WORK_WAITING, WORK_QUEUED, WORK_RUNNING, WORK_ORPHANED, WORK_DONE };

struct xtc__pool {
    const struct xtc__seam *seam; /* set at creation and never changed */
    xtc__mutex_t mutex;           /* protects all the fields below */
    uint32_t n_changes; /* the futex word on which idle threads sleep; changed atomically */
    int n_sleeping;
    struct xtc__list queue;
    struct xtc__list waiting;  /* the work that waits for room in `queue` */
    struct xtc__list stoppers; /* the waiters of xtc_blocking_shutdown() */
    int n_queued;
    int n_waiting;
    int n_threads;
    int n_free;      /* threads that are not running work */
    int max_threads; /* also read atomically without the mutex */
    uint64_t n_done;
    bool has_ended; /* `ended` is a thread that has ended and has not been joined */
    union xtc__thread_id ended;
};

static struct xtc__pool blocking_real = {
    .seam = &xtc__real_seam,
    .queue = XTC_LIST_INIT(blocking_real.queue),
    .waiting = XTC_LIST_INIT(blocking_real.waiting),
    .stoppers = XTC_LIST_INIT(blocking_real.stoppers),
    .max_threads = XTC_BLOCKING_THREADS_DEFAULT,
};

static void blocking_reset(struct xtc__pool *pool, const struct xtc__seam *seam) {
    *pool = (struct xtc__pool){.seam = seam,
                               .max_threads = XTC_LOAD(&blocking_real.max_threads, RELAXED)};
    xtc__list_init(&pool->queue);
    xtc__list_init(&pool->waiting);
    xtc__list_init(&pool->stoppers);
}

static void blocking_unlock(struct xtc__pool *pool) {
    xtc__mutex_unlock(&pool->mutex, pool->seam);
}

static void blocking_fork(enum xtc__fork_phase phase) {
    if (phase == XTC__FORK_PREPARE) {
        xtc__mutex_lock(&blocking_real.mutex, &xtc__real_seam);
    } else if (phase == XTC__FORK_PARENT) {
        blocking_unlock(&blocking_real);
    } else {
        blocking_reset(&blocking_real, &xtc__real_seam);
        xtc__this_thread()->is_of_pool = false;
    }
}

static void blocking_lock(struct xtc__pool *pool) {
    xtc__fork_register(XTC__FORK_BLOCKING, blocking_fork);
    xtc__mutex_lock(&pool->mutex, pool->seam);
}

/* Releases the mutex, and wakes up to `n` idle threads to check the pool's state again. */
static void blocking_unlock_and_wake(struct xtc__pool *pool, int n) {
    n = n < pool->n_sleeping ? n : pool->n_sleeping;
    (void)XTC_FETCH_ADD(&pool->n_changes, 1, RELAXED);
    blocking_unlock(pool);
    while (n-- > 0) {
        pool->seam->futex_wake(&pool->n_changes);
    }
}

static struct xtc__pool *blocking_pool(void) {
    struct xtc__pool *pool = xtc__this_seam()->pool;

    return pool != NULL ? pool : &blocking_real;
}

static struct xtc__work *blocking_first(struct xtc__list *list) {
    return XTC_CONTAINER_OF(list->next, struct xtc__work, waiter.link);
}

XTC_PROBE_SITE static void blocking_announce(const struct xtc__work *work, int n_queued) {
    XTC_PROBE(BLOCKING_ENQUEUE, (uintptr_t)work, n_queued);
    (void)work, (void)n_queued;
}

static void blocking_enqueue(struct xtc__pool *pool, struct xtc__work *work) {
    XTC_ASSERT(pool->n_threads > 0);
    work->state = WORK_QUEUED;
    xtc__list_append(&pool->queue, &work->waiter.link);
    pool->n_queued++;
    if (work->aio == NULL) {
        blocking_announce(work, pool->n_queued);
    }
}

/* Takes work out of the queue, and gives its place to the oldest work that waits for room. */
static void blocking_dequeue(struct xtc__pool *pool, struct xtc__work *work) {
    XTC_ASSERT(work->state == WORK_QUEUED);
    xtc__list_remove(&work->waiter.link);
    pool->n_queued--;
    if (!xtc__list_empty(&pool->waiting)) {
        struct xtc__work *next = blocking_first(&pool->waiting);

        xtc__list_remove(&next->waiter.link);
        pool->n_waiting--;
        blocking_enqueue(pool, next);
    }
}

XTC_PROBE_SITE static void blocking_call(struct xtc__work *work) {
    int result;

    XTC_PROBE(BLOCKING_START, (uintptr_t)work);
    result = work->fn(work->arg);
    XTC_PROBE(BLOCKING_DONE, (uintptr_t)work, result);
    work->result = result;
}

/* Runs the oldest queued work. The mutex is held on entry and on return, but not in between. */
static void blocking_run_first(struct xtc__pool *pool) {
    struct xtc__work *work = blocking_first(&pool->queue);
    struct xtc__wakeup wakeup = {0};
    bool is_orphan;

    XTC_ASSERT(work->state == WORK_QUEUED && pool->n_free > 0);
    blocking_dequeue(pool, work);
    work->state = WORK_RUNNING;
    pool->n_free--;
    blocking_unlock(pool);
    xtc__profiler_poll();
    if (pool->seam->sim != NULL) {
        pool->seam->sim->begin_job(work->waiter.task);
    }
    if (work->aio == NULL) {
        blocking_call(work);
    } else {
        work->result = work->fn(work->arg);
    }
    if (!xtc__this_thread()->is_of_pool) {
        xtc__exit_forked();
    }
    blocking_lock(pool);
    pool->n_free++;
    pool->n_done++;
    is_orphan = work->state == WORK_ORPHANED;
    work->state = WORK_DONE;
    if (!is_orphan) {
        wakeup = xtc__waiter_grant(&work->waiter, 1);
    }
    blocking_unlock(pool);
    xtc__wakeup_send(&wakeup);
    if (is_orphan) {
        work->discard(work->arg);
    }
    blocking_lock(pool);
}

/*
 * Waits for work, with the mutex held on entry and on return. Returns false if the thread should
 * end, because it has been idle too long, the pool has too many threads, or it is shutting down.
 */
static bool blocking_await_work(struct xtc__pool *pool) {
    int64_t deadline_ns = -1;

    while (pool->n_queued == 0 && pool->n_threads <= pool->max_threads &&
           xtc__list_empty(&pool->stoppers)) {
        int64_t now_ns = pool->seam->clock_mono();
        uint32_t n_changes = pool->n_changes;

        deadline_ns = deadline_ns < 0 ? xtc__deadline(now_ns, POOL_IDLE_NS) : deadline_ns;
        if (now_ns >= deadline_ns) {
            break;
        }
        pool->n_sleeping++;
        blocking_unlock(pool);
        pool->seam->futex_wait(&pool->n_changes, n_changes, deadline_ns);
        blocking_lock(pool);
        pool->n_sleeping--;
    }
    return pool->n_queued != 0 && pool->n_threads <= pool->max_threads;
}

static void *blocking_thread_main(void *arg) {
    struct xtc__pool *pool = arg;
    union xtc__thread_id earlier;
    bool has_earlier;

    xtc__this_thread()->is_of_pool = true;
    if (pool == &blocking_real) {
        xtc__os_name_thread("xtc-blocking");
        xtc__thread_list_add();
        xtc__profiler_poll();
    }
    blocking_lock(pool);
    while (blocking_await_work(pool)) {
        blocking_run_first(pool);
    }
    pool->n_threads--;
    pool->n_free--;
    earlier = pool->ended;
    has_earlier = pool->has_ended;
    pool->ended = pool->seam->thread_self();
    pool->has_ended = true;
    while (pool->n_threads == 0 && !xtc__list_empty(&pool->stoppers)) {
        struct xtc__waiter *stopper =
            XTC_CONTAINER_OF(pool->stoppers.next, struct xtc__waiter, link);
        struct xtc__wakeup wakeup;

        xtc__list_remove(&stopper->link);
        wakeup = xtc__waiter_grant(stopper, 1);
        xtc__wakeup_send(&wakeup);
    }
    /* This thread may have used up the wake for work that is still queued, so it passes that on. */
    blocking_unlock_and_wake(pool, pool->n_queued != 0);
    if (has_earlier) {
        pool->seam->thread_join(earlier);
    }
    return NULL;
}

/*
 * Starts threads until `n_wanted` are free or the limit is reached. Returns 0, or the errno with
 * which a thread failed to start. The mutex must be held.
 */
static int blocking_grow(struct xtc__pool *pool, int n_wanted) {
    while (pool->n_free < n_wanted && pool->n_threads < pool->max_threads) {
        union xtc__thread_id thread;
        int errnum = pool->seam->thread_start(&thread, blocking_thread_main, pool, true);

        if (errnum != 0) {
            return errnum;
        }
        pool->n_threads++;
        pool->n_free++;
    }
    return 0;
}

static int blocking_submit(struct xtc__pool *pool, const char *call, struct xtc__work *work) {
    int errnum;

    blocking_lock(pool);
    errnum = blocking_grow(pool, pool->n_queued + 1);
    if (pool->n_threads == 0) {
        blocking_unlock(pool);
        return xtc__fail_now(XTC_E_RESOURCE, errnum, call, "cannot start a thread for the pool");
    }
    if (pool->n_queued < XTC_CAPACITY(XTC_BLOCKING_QUEUE_CAP, 1)) {
        XTC_ASSERT(xtc__list_empty(&pool->waiting));
        blocking_enqueue(pool, work);
    } else if (work->needs_room) {
        blocking_unlock(pool);
        return XTC_E_AGAIN;
    } else {
        work->state = WORK_WAITING;
        xtc__list_append(&pool->waiting, &work->waiter.link);
        pool->n_waiting++;
    }
    blocking_unlock_and_wake(pool, 1);
    return XTC_OK;
}

/* Work that is running can be left behind only if it has a `discard`. */
static bool blocking_withdraw(struct xtc__waiter *waiter) {
    struct xtc__work *work = XTC_CONTAINER_OF(waiter, struct xtc__work, waiter);
    struct xtc__pool *pool = blocking_pool();
    bool is_orphan;
    int state;

    if (work->must_run) {
        return false;
    }
    blocking_lock(pool);
    state = work->state;
    is_orphan = state == WORK_RUNNING && work->discard != NULL;
    if (state == WORK_WAITING) {
        xtc__list_remove(&waiter->link);
        pool->n_waiting--;
    } else if (state == WORK_QUEUED) {
        blocking_dequeue(pool, work);
    } else if (is_orphan) {
        work->state = WORK_ORPHANED;
    }
    blocking_unlock(pool);
    if (state < WORK_RUNNING && work->discard != NULL) {
        work->discard(work->arg);
    }
    return state < WORK_RUNNING || is_orphan;
}

int xtc__work_run(const char *call, struct xtc__work *work, int64_t deadline_ns) {
    static const struct xtc__wait_ops ops = {.withdraw = blocking_withdraw};
    int rc;

    work->waiter.wait = work->aio != NULL
                            ? (struct xtc__wait_desc){XTC_WAITS_FILE, &ops, (uintptr_t)work->aio, 0}
                            : (struct xtc__wait_desc){XTC_WAITS_POOL, &ops, (uintptr_t)work, 0};
    rc = blocking_submit(blocking_pool(), call, work);
    if (rc != XTC_OK && work->discard != NULL) {
        work->discard(work->arg);
    }
    return rc != XTC_OK ? rc : xtc__wait(&work->waiter, deadline_ns);
}

int xtc_blocking_stat(xtc_blocking_stat_t *out) {
    struct xtc__pool *pool = blocking_pool();

    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    blocking_lock(pool);
    *out = (xtc_blocking_stat_t){.n_threads = pool->n_threads,
                                 .max_threads = pool->max_threads,
                                 .n_running = pool->n_threads - pool->n_free,
                                 .n_queued = pool->n_queued + pool->n_waiting,
                                 .n_done = pool->n_done};
    blocking_unlock(pool);
    return XTC_OK;
}

int xtc_blocking_pool_size(int n_threads) {
    struct xtc__pool *pool = blocking_pool();

    if (n_threads < 0 || n_threads > XTC_BLOCKING_THREADS_MAX) {
        return xtc__fail_with(n_threads < 0 ? XTC_E_INVAL : XTC_E_RANGE, __func__,
                              "%" PRId64 " threads is not from 0 to %" PRIu64,
                              (uint64_t)(int64_t)n_threads, XTC_BLOCKING_THREADS_MAX);
    }
    blocking_lock(pool);
    XTC_STORE(&pool->max_threads, n_threads != 0 ? n_threads : XTC_BLOCKING_THREADS_DEFAULT,
              RELAXED);
    (void)blocking_grow(pool, pool->n_queued);
    blocking_unlock_and_wake(pool, pool->n_threads);
    return XTC_OK;
}

void xtc_blocking_shutdown(void) {
    XTC_HOLD_OFF_CANCEL;
    struct xtc__pool *pool = blocking_pool();
    struct xtc__waiter waiter;
    union xtc__thread_id last;
    bool has_last;

    if (!xtc__waiter_init(&waiter) || xtc__this_thread()->is_of_pool) {
        return;
    }
    blocking_lock(pool);
    if (pool->n_threads != 0) {
        xtc__list_append(&pool->stoppers, &waiter.link);
        blocking_unlock_and_wake(pool, pool->n_threads);
        waiter.wait = (struct xtc__wait_desc){.kind = XTC_WAITS_POOL};
        (void)xtc__wait(&waiter, XTC_NEVER);
        blocking_lock(pool);
        if (XTC_LOAD(&waiter.granted, RELAXED) == 0) {
            xtc__list_remove(&waiter.link);
            blocking_unlock(pool);
            (void)xtc__abort_deliver(__func__, waiter.task);
            return;
        }
    }
    last = pool->ended;
    has_last = pool->has_ended;
    pool->has_ended = false;
    blocking_unlock(pool);
    if (has_last) {
        pool->seam->thread_join(last); /* this is brief, as the thread is about to exit */
    }
}

struct xtc__pool *xtc__pool_make(const struct xtc__seam *seam) {
    struct xtc__pool *pool = malloc(sizeof *pool);

    if (pool != NULL) {
        blocking_reset(pool, seam);
    }
    return pool;
}

void xtc__pool_free(struct xtc__pool *pool) {
    xtc_blocking_shutdown();
    free(pool);
}
