/*
 * Causes each kind of sleep, and prints the probes that xtc_usdt(3) promises for it. The main
 * thread is the holder throughout, and runs the loop of the waiters by hand.
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <xtc.h>

enum ending { GRANTED, KILLED };

struct sleep {
    int (*block)(void);
    int (*wait)(void);
    int (*unblock)(void);
    int reason;
    const void *object;
    int kind; /* 0 if no lock probe fires */
    int mode;
    const void *lock;
};

static xtc_amutex_t *mutex;
static xtc_arwlock_t *rwlock;
static xtc_lwlock_t lwlock;
static xtc_sem_t *sem;
static xtc_lockmgr_t *manager;
static xtc_locker_t blocker, asker;
static const char row[] = "row";
static const char same_row[] = "row"; /* the probes give the waiter's own pointer */
static xtc_promise_t *promise;
static xtc_future_t *future;

static void check(int result) {
    if (result != XTC_OK) {
        fprintf(stderr, "%d: %s\n", result, xtc_last_error());
        abort();
    }
}

static int lock_mutex(void) {
    return xtc_amutex_lock(mutex, XTC_FOREVER);
}

static int unlock_mutex(void) {
    return xtc_amutex_unlock(mutex);
}

static int read_rwlock(void) {
    return xtc_arwlock_rdlock(rwlock, XTC_FOREVER);
}

static int write_rwlock(void) {
    return xtc_arwlock_wrlock(rwlock, XTC_FOREVER);
}

static int unlock_rwlock(void) {
    return xtc_arwlock_unlock(rwlock);
}

static int read_lwlock(void) {
    return xtc_lwlock_acquire(&lwlock, XTC_LW_SHARED);
}

static int write_lwlock(void) {
    return xtc_lwlock_acquire(&lwlock, XTC_LW_EXCLUSIVE);
}

static int unlock_lwlock(void) {
    xtc_lwlock_release(&lwlock);
    return XTC_OK;
}

static int take_unit(void) {
    return xtc_sem_acquire(sem, 1, XTC_FOREVER);
}

static int post_unit(void) {
    return xtc_sem_post(sem, 1);
}

static int block_row(void) {
    return xtc_lock_get(manager, blocker, row, sizeof row, XTC_LOCK_X, XTC_FOREVER);
}

static int unblock_row(void) {
    return xtc_lock_release_all(manager, blocker);
}

/* These two leave the row as they found it. */
static int read_row(void) {
    check(xtc_lock_get(manager, asker, same_row, sizeof row, XTC_LOCK_S, XTC_FOREVER));
    return xtc_lock_release_all(manager, asker);
}

static int upgrade_row(void) {
    check(xtc_lock_get(manager, asker, row, sizeof row, XTC_LOCK_NL, XTC_FOREVER));
    check(xtc_lock_upgrade(manager, asker, same_row, sizeof row, XTC_LOCK_WW));
    return xtc_lock_release_all(manager, asker);
}

static void expect_pair(const void *lock, int kind, int mode, uint64_t waiter) {
    printf("start %" PRIxPTR " %d %d %" PRIx64 "\n", (uintptr_t)lock, kind, mode, waiter);
    printf("done %" PRIxPTR " %d %d %" PRIx64 "\n", (uintptr_t)lock, kind, mode, waiter);
}

static void expect_park(xtc_pid_t pid, int reason, const void *object) {
    printf("park %" PRIx64 " %d %" PRIxPTR "\n", pid, reason, (uintptr_t)object);
}

/* Runs the new process up to its wait. */
static xtc_pid_t start(xtc_loop_t *loop, xtc_proc_fn fn, void *arg) {
    xtc_pid_t pid;

    check(xtc_proc_spawn(loop, fn, arg, NULL, &pid));
    check(xtc_loop_run_once(loop, 0));
    return pid;
}

static void pass(void *arg) {
    const struct sleep *sleep = arg;

    check(sleep->wait());
    check(sleep->unblock());
}

static void contend(xtc_loop_t *loop, struct sleep *sleep, enum ending ending) {
    xtc_pid_t pid;

    check(sleep->block());
    pid = start(loop, pass, sleep);
    if (ending == KILLED) {
        check(xtc_exit_pid(pid, 0));
        check(xtc_loop_run(loop));
    }
    check(sleep->unblock());
    check(xtc_loop_run(loop));
    expect_park(pid, sleep->reason, sleep->object);
    if (sleep->kind != 0) {
        expect_pair(sleep->lock, sleep->kind, sleep->mode, pid);
    }
}

static void *time_out_as_a_thread(void *unused) {
    check(xtc_amutex_lock(mutex, XTC_MS) - XTC_E_AGAIN);
    expect_pair(mutex, 1, 0, 0);
    check(xtc_arwlock_rdlock(rwlock, XTC_MS) - XTC_E_AGAIN);
    expect_pair(rwlock, 2, 0, 0);
    check(xtc_arwlock_wrlock(rwlock, XTC_MS) - XTC_E_AGAIN);
    expect_pair(rwlock, 2, 1, 0);
    check(xtc_lock_get(manager, asker, same_row, sizeof row, XTC_LOCK_IX, XTC_MS) - XTC_E_AGAIN);
    expect_pair(same_row, 4, 4, 0);
    /* These never sleep. */
    check(xtc_lock_get(manager, asker, same_row, sizeof row, XTC_LOCK_IX, 0) - XTC_E_AGAIN);
    check(xtc_amutex_try_lock(mutex) - XTC_E_AGAIN);
    check(xtc_arwlock_rdlock(rwlock, 0) - XTC_E_AGAIN);
    return unused;
}

static void contend_with_a_thread(void) {
    pthread_t thread;

    check(lock_mutex());
    check(write_rwlock());
    check(block_row());
    check(pthread_create(&thread, NULL, time_out_as_a_thread, NULL));
    check(pthread_join(thread, NULL));
    check(unblock_row());
    check(unlock_rwlock());
    check(unlock_mutex());
}

static void await_future(void *unused) {
    (void)unused;
    check(xtc_future_await(future, NULL));
}

static void sleep_in_each_lock(xtc_loop_t *loop) {
    struct sleep sleeps[] = {
        {lock_mutex, lock_mutex, unlock_mutex, 6, mutex, 1, 0, mutex},
        {write_rwlock, read_rwlock, unlock_rwlock, 6, rwlock, 2, 0, rwlock},
        {read_rwlock, write_rwlock, unlock_rwlock, 6, rwlock, 2, 1, rwlock},
        {read_lwlock, write_lwlock, unlock_lwlock, 7, &lwlock, 3, 0, &lwlock},
        {write_lwlock, read_lwlock, unlock_lwlock, 7, &lwlock, 3, 1, &lwlock},
        {take_unit, take_unit, post_unit, 6, sem, 0, 0, NULL},
        {block_row, read_row, unblock_row, 8, manager, 4, 1, same_row},
        {block_row, upgrade_row, unblock_row, 8, manager, 4, 8, same_row},
    };

    for (size_t i = 0; i < sizeof sleeps / sizeof *sleeps; i++) {
        contend(loop, &sleeps[i], GRANTED);
        contend(loop, &sleeps[i], KILLED);
        /* Uncontended, so nothing is expected. */
        pass(&sleeps[i]);
        (void)start(loop, pass, &sleeps[i]);
    }
}

int main(void) {
    /* A periodic check would split a slow run's sleep in two. */
    const xtc_lockmgr_opts_t opts = {.detect_mode = XTC_LOCK_DETECT_ON_BLOCK};
    xtc_loop_t *loop;

    check(xtc_loop_init(&loop));
    check(xtc_amutex_create(&mutex));
    check(xtc_arwlock_create(&rwlock));
    check(xtc_lwlock_init(&lwlock, 0));
    check(xtc_sem_create(1, &sem));
    check(xtc_lockmgr_create(&opts, &manager));
    check(xtc_lockmgr_id(manager, &blocker));
    check(xtc_lockmgr_id(manager, &asker));
    check(xtc_future_new_pair(&promise, &future));

    sleep_in_each_lock(loop);
    contend_with_a_thread();
    expect_park(start(loop, await_future, NULL), 9, future);
    check(xtc_promise_set(promise, 0, XTC_OK));
    check(xtc_loop_run(loop));
    check(xtc_loop_fini(loop));
    puts("finished");
    return 0;
}
