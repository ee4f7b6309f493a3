/*
 * Work goes from WAITING for room, or straight, to QUEUED; then RUNNING, and DONE. Its caller may
 * withdraw it before it runs, or leave work that has a `discard` ORPHANED while it does.
 *
 * Nothing waits for room unless the queue is full, and nothing is queued unless there is a thread.
 * A thread that ends joins the one that ended before it, so at most one is left to be joined.
 */
#include "xtc/blocking/pool.h"

#include <errno.h>
#include <signal.h>
#include <time.h>

#include "platforms/interrupt.h"
#include "platforms/os.h"
#include "probes/probes.h"
#include "xtc/base/crew.h"
#include "xtc/base/fork.h"

enum { POOL_IDLE_SECONDS = 10 };
enum { WORK_WAITING, WORK_QUEUED, WORK_RUNNING, WORK_ORPHANED, WORK_DONE };

static struct {
    pthread_mutex_t mutex; /* over the rest */
    pthread_cond_t changed;
    struct xtc__list queue;
    struct xtc__list waiting;
    struct xtc__list stoppers; /* the waiters of xtc_blocking_shutdown() */
    int n_queued;
    int n_threads;
    int n_free; /* threads that are not running work */
    int max_threads;
    bool has_ended;
    pthread_t ended;
} pool = {
    .mutex = PTHREAD_MUTEX_INITIALIZER,
    .changed = PTHREAD_COND_INITIALIZER,
    .queue = XTC_LIST_INIT(pool.queue),
    .waiting = XTC_LIST_INIT(pool.waiting),
    .stoppers = XTC_LIST_INIT(pool.stoppers),
    .max_threads = XTC_BLOCKING_THREADS_DEFAULT,
};

static void blocking_fork(enum xtc__fork_phase phase) {
    if (phase == XTC__FORK_PREPARE) {
        (void)pthread_mutex_lock(&pool.mutex);
        return;
    }
    if (phase == XTC__FORK_CHILD) {
        pool.changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
        xtc__list_init(&pool.queue);
        xtc__list_init(&pool.waiting);
        xtc__list_init(&pool.stoppers);
        pool.n_queued = pool.n_threads = pool.n_free = 0;
        pool.has_ended = false;
        xtc__this_thread()->is_of_pool = false;
    }
    (void)pthread_mutex_unlock(&pool.mutex);
}

static void blocking_lock(void) {
    xtc__fork_watch(XTC__FORK_BLOCKING, blocking_fork);
    (void)pthread_mutex_lock(&pool.mutex);
}

static void blocking_unlock(void) {
    (void)pthread_mutex_unlock(&pool.mutex);
}

static struct xtc__work *blocking_first(struct xtc__list *list) {
    return XTC_CONTAINER_OF(list->next, struct xtc__work, waiter.link);
}

XTC_PROBE_SITE static void blocking_enqueue(struct xtc__work *work) {
    work->state = WORK_QUEUED;
    xtc__list_append(&pool.queue, &work->waiter.link);
    pool.n_queued++;
    XTC_PROBE(BLOCKING_ENQUEUE, (uintptr_t)work, pool.n_queued);
}

static void blocking_dequeue(struct xtc__work *work) {
    xtc__list_remove(&work->waiter.link);
    pool.n_queued--;
    if (!xtc__list_empty(&pool.waiting)) {
        struct xtc__work *next = blocking_first(&pool.waiting);

        xtc__list_remove(&next->waiter.link);
        blocking_enqueue(next);
    }
}

XTC_PROBE_SITE static void blocking_call(struct xtc__work *work) {
    int result;

    XTC_PROBE(BLOCKING_START, (uintptr_t)work);
    result = work->fn(work->arg);
    XTC_PROBE(BLOCKING_DONE, (uintptr_t)work, result);
    work->result = result;
}

/* Entered and left with the mutex. */
static void blocking_run_first(void) {
    struct xtc__work *work = blocking_first(&pool.queue);
    struct xtc__wakeup wakeup = {0};
    bool is_orphan;

    blocking_dequeue(work);
    work->state = WORK_RUNNING;
    pool.n_free--;
    blocking_unlock();
    xtc__crew_check_in();
    blocking_call(work);
    if (!xtc__this_thread()->is_of_pool) {
        xtc__exit_forked();
    }
    blocking_lock();
    pool.n_free++;
    is_orphan = work->state == WORK_ORPHANED;
    work->state = WORK_DONE;
    if (!is_orphan) {
        wakeup = xtc__waiter_grant(&work->waiter, 1);
    }
    blocking_unlock();
    xtc__wakeup_send(&wakeup);
    if (is_orphan) {
        work->discard(work->arg);
    }
    blocking_lock();
}

/* With the mutex. False if the thread should end. */
static bool blocking_await_work(void) {
    struct timespec deadline = {0};
    int errnum = 0;

    while (pool.n_queued == 0 && errnum != ETIMEDOUT && pool.n_threads <= pool.max_threads &&
           xtc__list_empty(&pool.stoppers)) {
        if (deadline.tv_sec == 0) {
            (void)clock_gettime(CLOCK_REALTIME, &deadline);
            deadline.tv_sec += POOL_IDLE_SECONDS;
        }
        errnum = pthread_cond_timedwait(&pool.changed, &pool.mutex, &deadline);
    }
    return pool.n_queued != 0 && pool.n_threads <= pool.max_threads;
}

static void *blocking_thread_main(void *unused) {
    pthread_t earlier;
    bool has_earlier;

    xtc__os_name_thread("xtc-blocking");
    xtc__this_thread()->is_of_pool = true;
    (void)xtc__interrupt_block(SIGPROF, false); /* so a profile sees a job that is under way */
    xtc__crew_join();
    blocking_lock();
    while (blocking_await_work()) {
        blocking_run_first();
    }
    pool.n_threads--;
    pool.n_free--;
    earlier = pool.ended;
    has_earlier = pool.has_ended;
    pool.ended = pthread_self();
    pool.has_ended = true;
    while (pool.n_threads == 0 && !xtc__list_empty(&pool.stoppers)) {
        struct xtc__waiter *stopper =
            XTC_CONTAINER_OF(pool.stoppers.next, struct xtc__waiter, link);
        struct xtc__wakeup wakeup;

        xtc__list_remove(&stopper->link);
        wakeup = xtc__waiter_grant(stopper, 1);
        xtc__wakeup_send(&wakeup);
    }
    if (pool.n_queued != 0) { /* this thread may have been the one told of it */
        (void)pthread_cond_signal(&pool.changed);
    }
    blocking_unlock();
    if (has_earlier) {
        (void)pthread_join(earlier, NULL);
    }
    return unused;
}

/* With the mutex: starts threads until `n_wanted` are free. 0, or why one could not start. */
static int blocking_grow(int n_wanted) {
    while (pool.n_free < n_wanted && pool.n_threads < pool.max_threads) {
        pthread_t thread;
        int errnum = xtc__thread_start(&thread, blocking_thread_main);

        if (errnum != 0) {
            return errnum;
        }
        pool.n_threads++;
        pool.n_free++;
    }
    return 0;
}

static int blocking_submit(const char *call, struct xtc__work *work) {
    int errnum;

    blocking_lock();
    errnum = blocking_grow(pool.n_queued + 1);
    if (pool.n_threads == 0) {
        blocking_unlock();
        return xtc__fail_now(XTC_E_RESOURCE, errnum, call, "cannot start a thread for the pool");
    }
    if (pool.n_queued < XTC_BLOCKING_QUEUE_CAP) {
        blocking_enqueue(work);
    } else if (work->needs_room) {
        blocking_unlock();
        return XTC_E_AGAIN;
    } else {
        work->state = WORK_WAITING;
        xtc__list_append(&pool.waiting, &work->waiter.link);
    }
    blocking_unlock();
    (void)pthread_cond_signal(&pool.changed);
    return XTC_OK;
}

/* The caller gives up. Returns the state that the work was in. */
static int blocking_withdraw(struct xtc__work *work) {
    int state;

    blocking_lock();
    state = work->state;
    if (state == WORK_WAITING) {
        xtc__list_remove(&work->waiter.link);
    } else if (state == WORK_QUEUED) {
        blocking_dequeue(work);
    } else if (state == WORK_RUNNING && work->discard != NULL) {
        work->state = state = WORK_ORPHANED;
    }
    blocking_unlock();
    return state;
}

int xtc__work_run(const char *call, struct xtc__work *work, int64_t deadline_ns) {
    int rc = blocking_submit(call, work);

    if (rc == XTC_OK) {
        int state = WORK_RUNNING;

        rc = xtc__waiter_wait(&work->waiter, XTC__WHY_BLOCKING, (uintptr_t)work, deadline_ns);
        if (rc == XTC_OK ||
            (!work->must_run && (state = blocking_withdraw(work)) == WORK_ORPHANED)) {
            return rc;
        }
        if (state == WORK_RUNNING || state == WORK_DONE) {
            xtc__waiter_outlast(&work->waiter, XTC__WHY_BLOCKING, (uintptr_t)work);
            return XTC_OK;
        }
    }
    if (work->discard != NULL) {
        work->discard(work->arg);
    }
    return rc;
}

int xtc_blocking_pool_size(int n_threads) {
    if (n_threads < 0 || n_threads > XTC_BLOCKING_THREADS_MAX) {
        return xtc__fail_with(n_threads < 0 ? XTC_E_INVAL : XTC_E_RANGE, __func__,
                              "%" PRId64 " threads is not from 0 to %" PRIu64,
                              (uint64_t)(int64_t)n_threads, XTC_BLOCKING_THREADS_MAX);
    }
    blocking_lock();
    pool.max_threads = n_threads != 0 ? n_threads : XTC_BLOCKING_THREADS_DEFAULT;
    (void)blocking_grow(pool.n_queued);
    (void)pthread_cond_broadcast(&pool.changed);
    blocking_unlock();
    return XTC_OK;
}

void xtc_blocking_shutdown(void) {
    struct xtc__waiter waiter;
    pthread_t last;
    bool has_last;

    if (!xtc__waiter_init(&waiter) || xtc__this_thread()->is_of_pool) {
        return;
    }
    blocking_lock();
    if (pool.n_threads != 0) {
        xtc__list_append(&pool.stoppers, &waiter.link);
        (void)pthread_cond_broadcast(&pool.changed);
        blocking_unlock();
        (void)xtc__waiter_wait(&waiter, XTC__WHY_BLOCKING, 0, XTC_NEVER);
        blocking_lock();
        if (XTC_LOAD(&waiter.granted, RELAXED) == 0) {
            xtc__list_remove(&waiter.link);
            blocking_unlock();
            (void)xtc__kill_land(__func__, waiter.task);
            return;
        }
    }
    last = pool.ended;
    has_last = pool.has_ended;
    pool.has_ended = false;
    blocking_unlock();
    if (has_last) {
        (void)pthread_join(last, NULL); /* it has only its exit left */
    }
}
