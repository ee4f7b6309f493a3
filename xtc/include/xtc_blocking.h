/*
 * The blocking pool: threads for calls that would hold up a loop. There is one pool for the
 * program. It starts threads as work arrives, and each ends after ten idle seconds. A forked child
 * starts with an empty pool.
 *
 * A call on the pool starts with the default floating-point modes, the program's locale, errno 0
 * and no last error, whatever ran there before. It ends as a thread does: a lock of this library
 * that it still holds is abandoned.
 *
 * It runs with the signal mask that its caller's thread has, which a program that it starts
 * inherits. So it takes no signal that its caller blocks for sigwait() or a signalfd. Between
 * calls, the pool's threads take none but those of faults and of a running profile.
 */
#ifndef XTC_BLOCKING_H
#define XTC_BLOCKING_H

#include <xtc_base.h>

#ifdef __cplusplus
extern "C" {
#endif

#define XTC_BLOCKING_THREADS_DEFAULT 64
#define XTC_BLOCKING_THREADS_MAX 1024

/* How many calls may be queued for a thread. */
#define XTC_BLOCKING_QUEUE_CAP 4096

typedef int (*xtc_blocking_fn)(void *arg);

/*
 * Calls `fn(arg)` on the pool, and waits for it whatever mail arrives. `result` may be NULL. Calls
 * start in order, and while the queue is full the caller waits for room. Off a loop, `fn` runs in
 * place. XTC_E_RESOURCE if the pool has no thread and can start none.
 *
 * A kill or a deadline withdraws a call that has not started. One that has is waited for, so `arg`
 * may be on the caller's stack; a process that unwinds then gets its result, and XTC_E_ABORTED at
 * its next wait.
 */
XTC_API int xtc_blocking_run(xtc_blocking_fn fn, void *arg, int *result);

/* The same, but XTC_E_AGAIN at once if the queue is full. */
XTC_API int xtc_blocking_try_run(xtc_blocking_fn fn, void *arg, int *result);

/*
 * The form of xtc_blocking_run() that a timeout, a deadline or a kill can end even while `fn` runs,
 * so `arg` must not be on the caller's stack. On XTC_OK the caller has `arg` back. In every other
 * case `abandoned`, which may be NULL, gets `arg` exactly once: on a thread of the pool when `fn`
 * returns, or in the caller if `fn` will never start. It must not wait.
 */
XTC_API int xtc_blocking_call(xtc_blocking_fn fn, void *arg, void (*abandoned)(void *arg),
                              int *result, int64_t timeout_ns);

/*
 * The most threads that the pool may have, from now on; 0 is the default. XTC_E_INVAL below 0,
 * XTC_E_RANGE above XTC_BLOCKING_THREADS_MAX.
 */
XTC_API int xtc_blocking_pool_size(int n_threads);

/*
 * Waits until the queued calls are done and the threads have ended. Later work starts the pool
 * again. On a pool thread, in a stackless task and in a timer callback it does nothing.
 */
XTC_API void xtc_blocking_shutdown(void);

typedef struct xtc_blocking_figures {
    int n_threads;
    int max_threads;
    int n_running; /* calls, each on a thread */
    int n_queued; /* calls that wait for a thread, those that wait for room in the queue included */
    uint64_t n_done;
    uint64_t reserved[5];
} xtc_blocking_stat_t;

/* XTC_E_INVAL if `out` is NULL. */
XTC_API int xtc_blocking_stat(xtc_blocking_stat_t *out);

#ifdef __cplusplus
}
#endif

#endif
