/*
 * Locks, conditions, semaphores, barriers and gates, for fibers on any loop and plain threads
 * alike.
 *
 *  - A wait parks a fiber and blocks a thread, and a kill ends it. A timeout gives XTC_E_AGAIN.
 *  - Each object counts against the memory cap. A destroy of NULL does nothing.
 *  - Whoever a call has let through may destroy the object at once. Destroying one that others
 *    still wait on fails their waits with XTC_E_INVAL.
 *
 * A mutex or a read-write lock belongs to the fiber, task or thread that took it, and follows a
 * fiber across threads. Taking one may give XTC_E_NOMEM, when the caller holds more locks than ever
 * before. A newcomer may pass those that wait for an exclusive hold, until the first of them has
 * woken four times to find it taken; it is then handed the lock.
 *
 * If a holder ends, the lock is released after its exit hooks, and that is reported. If the hold
 * was exclusive, what the lock guards may be half changed, so the lock is *poisoned*: every
 * ordinary acquire, waiting or new, gives XTC_E_POISONED and does not take it. _lock_to_repair()
 * takes it regardless, and _mark_repaired() ends the state.
 *
 * Waiters are served in order, unless a loop is held. A waiter that has been woken and has not run
 * within 4 to 8 ms is passed over, with the others on its loop, until that loop runs again. It
 * keeps its place, and is given twice as long the next time.
 */
#ifndef XTC_SYNC_H
#define XTC_SYNC_H

#include <xtc_proc.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Who holds a lock. For a plain thread, `pid` and `task` are both 0. */
typedef struct xtc_lock_holder {
    xtc_pid_t pid; /* XTC_PID_NONE unless it is a process */
    xtc_task_t *task;
    int exclusive;
    uint64_t reserved[4];
} xtc_lock_holder_t;

/* ---- Mutex ---- */

typedef struct xtc_amutex xtc_amutex_t;

XTC_API int xtc_amutex_create(xtc_amutex_t **out);

/* The caller may hold it. If someone else does, that is reported, and it is freed at their unlock.
 */
XTC_API void xtc_amutex_destroy(xtc_amutex_t *mutex);

/* XTC_E_DEADLK if the caller holds it already, XTC_E_POISONED if it is poisoned. */
XTC_API int xtc_amutex_lock(xtc_amutex_t *mutex, int64_t timeout_ns);

/* XTC_E_AGAIN if anyone holds it, XTC_E_POISONED if it is poisoned. Never lets another fiber run.
 */
XTC_API int xtc_amutex_try_lock(xtc_amutex_t *mutex);

/* XTC_E_INVAL unless the caller holds it. */
XTC_API int xtc_amutex_unlock(xtc_amutex_t *mutex);

/*
 * As xtc_amutex_lock(), but it takes a poisoned mutex too. Another caller may have repaired it
 * first; xtc_amutex_owner_died() tells.
 */
XTC_API int xtc_amutex_lock_to_repair(xtc_amutex_t *mutex, int64_t timeout_ns);

/* 1 if it is poisoned, else 0. It stays so through any number of unlocks, until it is marked. */
XTC_API int xtc_amutex_owner_died(xtc_amutex_t *mutex);

/* Lets ordinary locks succeed again. XTC_E_INVAL unless the caller holds the mutex. */
XTC_API int xtc_amutex_mark_repaired(xtc_amutex_t *mutex);

/* Returns the number of holders, and describes the first `cap` of them. */
XTC_API int xtc_amutex_holders(xtc_amutex_t *mutex, xtc_lock_holder_t *out, int cap);

/* ---- Condition variable ---- */

typedef struct xtc_acond xtc_acond_t;

XTC_API int xtc_acond_create(xtc_acond_t **out);
XTC_API void xtc_acond_destroy(xtc_acond_t *cond);

/*
 * Unlocks `mutex`, which the caller must hold, waits for a signal, and locks it again, also after a
 * timeout or at the deadline. Check the condition in a loop. The mutex is not held after a kill
 * (XTC_E_ABORTED), or if meanwhile it was poisoned (XTC_E_POISONED) or destroyed (XTC_E_INVAL). A
 * caller that is in the middle of a repair gets the poisoned mutex back.
 */
XTC_API int xtc_acond_wait(xtc_acond_t *cond, xtc_amutex_t *mutex, int64_t timeout_ns);

/*
 * Wakes the oldest waiter, or all of them. With none, nothing is stored. If the oldest is passed
 * over, a signal wakes all.
 */
XTC_API int xtc_acond_signal(xtc_acond_t *cond);
XTC_API int xtc_acond_broadcast(xtc_acond_t *cond);

/* ---- Read-write lock ---- */

typedef struct xtc_arwlock xtc_arwlock_t;

XTC_API int xtc_arwlock_create(xtc_arwlock_t **out);
XTC_API void xtc_arwlock_destroy(xtc_arwlock_t *lock);

/*
 * A reader queues behind any waiter, unless it is a reader already; each read lock needs its own
 * unlock. Any other second lock by a holder gives XTC_E_DEADLK.
 */
XTC_API int xtc_arwlock_rdlock(xtc_arwlock_t *lock, int64_t timeout_ns);
XTC_API int xtc_arwlock_wrlock(xtc_arwlock_t *lock, int64_t timeout_ns);
XTC_API int xtc_arwlock_unlock(xtc_arwlock_t *lock);

/*
 * As for a mutex; the first takes the lock for writing. A reader changes nothing, so it neither
 * poisons the lock nor can repair it.
 */
XTC_API int xtc_arwlock_lock_to_repair(xtc_arwlock_t *lock, int64_t timeout_ns);
XTC_API int xtc_arwlock_owner_died(xtc_arwlock_t *lock);
XTC_API int xtc_arwlock_mark_repaired(xtc_arwlock_t *lock);
XTC_API int xtc_arwlock_holders(xtc_arwlock_t *lock, xtc_lock_holder_t *out, int cap);

/* ---- Semaphore ---- */

typedef struct xtc_sem xtc_sem_t;

/* It holds at most INT_MAX units; more gives XTC_E_RANGE. Units have no owner. */
XTC_API int xtc_sem_create(unsigned units, xtc_sem_t **out);
XTC_API void xtc_sem_destroy(xtc_sem_t *sem);

/* Takes `n` units at once. Callers are served in order, so a large request cannot starve. */
XTC_API int xtc_sem_acquire(xtc_sem_t *sem, unsigned n, int64_t timeout_ns);
XTC_API int xtc_sem_try_acquire(xtc_sem_t *sem, unsigned n);
XTC_API int xtc_sem_post(xtc_sem_t *sem, unsigned n);

/* The units that are free. */
XTC_API int xtc_sem_count(xtc_sem_t *sem);

/* ---- Notify ---- */

typedef struct xtc_notify xtc_notify_t;

XTC_API int xtc_notify_create(xtc_notify_t **out);
XTC_API void xtc_notify_destroy(xtc_notify_t *notify);

/* Wakes the oldest waiter. With none it stores a permit for the next wait; at most one is stored.
 */
XTC_API int xtc_notify_signal(xtc_notify_t *notify);
XTC_API int xtc_notify_wait(xtc_notify_t *notify, int64_t timeout_ns);

/* ---- Barrier ---- */

typedef struct xtc_barrier xtc_barrier_t;

/* `n` is at least 1. */
XTC_API int xtc_barrier_create(unsigned n, xtc_barrier_t **out);
XTC_API void xtc_barrier_destroy(xtc_barrier_t *barrier);

/* Waits until `n` callers wait, then starts over. One that is killed no longer counts. */
XTC_API int xtc_barrier_wait(xtc_barrier_t *barrier);

/* ---- Gate: counts work in progress, so that a shutdown can refuse more and wait for the rest ----
 */

typedef struct xtc_gate xtc_gate_t;

XTC_API int xtc_gate_create(xtc_gate_t **out);
XTC_API void xtc_gate_destroy(xtc_gate_t *gate);

/*
 * XTC_E_ABORTED once the gate is closed. An entry has no owner: anyone may leave for it, and a
 * process that may be killed inside should defer the leave with xtc_defer_push().
 */
XTC_API int xtc_gate_enter(xtc_gate_t *gate);

/* XTC_E_INVAL if nobody is inside. */
XTC_API int xtc_gate_leave(xtc_gate_t *gate);

/* For good. */
XTC_API int xtc_gate_close(xtc_gate_t *gate);

/* Waits until nobody is inside. It does not close the gate. */
XTC_API int xtc_gate_drain(xtc_gate_t *gate, int64_t timeout_ns);
XTC_API int xtc_gate_count(xtc_gate_t *gate);

#ifdef __cplusplus
}
#endif

#endif
