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
    /* These never sleep. */
    check(xtc_amutex_try_lock(mutex) - XTC_E_AGAIN);
    check(xtc_arwlock_rdlock(rwlock, 0) - XTC_E_AGAIN);
    return unused;
}

static void contend_with_a_thread(void) {
    pthread_t thread;

    check(lock_mutex());
    check(write_rwlock());
    check(pthread_create(&thread, NULL, time_out_as_a_thread, NULL));
    check(pthread_join(thread, NULL));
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
    xtc_loop_t *loop;

    check(xtc_loop_init(&loop));
    check(xtc_amutex_create(&mutex));
    check(xtc_arwlock_create(&rwlock));
    check(xtc_lwlock_init(&lwlock, 0));
    check(xtc_sem_create(1, &sem));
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
