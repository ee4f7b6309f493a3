/* The four kinds of lock, in each mode. The main thread is the holder. */
#include "testdata/probes/workload/waits.h"

static xtc_amutex_t *mutex;
static xtc_arwlock_t *rwlock;
static xtc_lwlock_t lwlock;
static xtc_lockmgr_t *manager;
static xtc_locker_t holder, asker;
static xtc_lock_mode_t row_mode;
static const char row[] = "row";
static char same_row[] = "row"; /* the probes give the waiter's own pointer */

static void know_lock(const void *object, const void *lock) {
    KNOW("object", object);
    KNOW("lock", lock);
}

static void hold_mutex(xtc_loop_t *loop) {
    (void)loop;
    know_lock(mutex, mutex);
    OK(xtc_amutex_lock(mutex, 0));
}

static int pass_mutex(int64_t timeout_ns) {
    int rc = xtc_amutex_lock(mutex, timeout_ns);

    return rc != XTC_OK ? rc : xtc_amutex_unlock(mutex);
}

static void free_mutex(xtc_pid_t waiter) {
    (void)waiter;
    OK(xtc_amutex_unlock(mutex));
}

static void hold_rwlock(xtc_loop_t *loop) {
    (void)loop;
    know_lock(rwlock, rwlock);
    OK(xtc_arwlock_wrlock(rwlock, 0));
}

static int read_rwlock(int64_t timeout_ns) {
    int rc = xtc_arwlock_rdlock(rwlock, timeout_ns);

    return rc != XTC_OK ? rc : xtc_arwlock_unlock(rwlock);
}

static int write_rwlock(int64_t timeout_ns) {
    int rc = xtc_arwlock_wrlock(rwlock, timeout_ns);

    return rc != XTC_OK ? rc : xtc_arwlock_unlock(rwlock);
}

static void free_rwlock(xtc_pid_t waiter) {
    (void)waiter;
    OK(xtc_arwlock_unlock(rwlock));
}

static void hold_lwlock(xtc_loop_t *loop) {
    (void)loop;
    know_lock(&lwlock, &lwlock);
    OK(xtc_lwlock_acquire(&lwlock, XTC_LW_EXCLUSIVE));
}

static int pass_lwlock(xtc_lwlock_mode_t mode) {
    OK(xtc_lwlock_acquire(&lwlock, mode));
    xtc_lwlock_release(&lwlock);
    return XTC_OK;
}

static int read_lwlock(int64_t timeout_ns) {
    (void)timeout_ns;
    return pass_lwlock(XTC_LW_SHARED);
}

static int write_lwlock(int64_t timeout_ns) {
    (void)timeout_ns;
    return pass_lwlock(XTC_LW_EXCLUSIVE);
}

static void free_lwlock(xtc_pid_t waiter) {
    (void)waiter;
    xtc_lwlock_release(&lwlock);
}

static void hold_row(xtc_loop_t *loop) {
    (void)loop;
    know_lock(manager, same_row);
    OK(xtc_lock_release_all(manager, asker));
    OK(xtc_lock_get(manager, holder, row, sizeof row, XTC_LOCK_X, 0));
}

static int pass_row(int64_t timeout_ns) {
    int rc = xtc_lock_get(manager, asker, same_row, sizeof row, row_mode, timeout_ns);

    return rc != XTC_OK ? rc : xtc_lock_release_all(manager, asker);
}

static int upgrade_row(int64_t timeout_ns) {
    (void)timeout_ns;
    OK(xtc_lock_get(manager, asker, row, sizeof row, XTC_LOCK_NL, 0));
    OK(xtc_lock_upgrade(manager, asker, same_row, sizeof row, XTC_LOCK_WW));
    return xtc_lock_release_all(manager, asker);
}

static void free_row(xtc_pid_t waiter) {
    (void)waiter;
    OK(xtc_lock_release_all(manager, holder));
}

void play_lock_waits(void) {
    static const struct wait waits[] = {
        {"amutex", hold_mutex, pass_mutex, free_mutex, 0, 6, 1, 0},
        {"arwlock_shared", hold_rwlock, read_rwlock, free_rwlock, 0, 6, 2, 0},
        {"arwlock_exclusive", hold_rwlock, write_rwlock, free_rwlock, 0, 6, 2, 1},
        {"lwlock_exclusive", hold_lwlock, write_lwlock, free_lwlock, UNTIMED, 7, 3, 0},
        {"lwlock_shared", hold_lwlock, read_lwlock, free_lwlock, UNTIMED, 7, 3, 1},
        {"upgrade", hold_row, upgrade_row, free_row, UNTIMED, 8, 4, 8},
    };
    /* A periodic check would add timers, and split a slow run's sleep in two. */
    const xtc_lockmgr_opts_t opts = {.detect_mode = XTC_LOCK_DETECT_ON_BLOCK};

    OK(xtc_amutex_create(&mutex));
    OK(xtc_arwlock_create(&rwlock));
    OK(xtc_lwlock_init(&lwlock, 0));
    OK(xtc_lockmgr_create(&opts, &manager));
    OK(xtc_lockmgr_id(manager, &holder));
    OK(xtc_lockmgr_id(manager, &asker));
    for (size_t i = 0; i < COUNT(waits); i++) {
        play_wait(&waits[i]);
    }
    for (int mode = XTC_LOCK_S; mode <= XTC_LOCK_WW; mode++) {
        row_mode = (xtc_lock_mode_t)mode;
        play_wait(&(struct wait){"lockmgr", hold_row, pass_row, free_row, 0, 8, 4, mode});
    }
}
