/* Loops, stackless tasks, wakers and timers. A loop runs its tasks one at a time on one thread. */
#ifndef XTC_LOOP_H
#define XTC_LOOP_H

#include <xtc_base.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct xtc_loop xtc_loop_t;

/* Tokens, not addresses: these are the values that the probes pass. */
typedef struct xtc_task xtc_task_t;
typedef struct xtc_timer xtc_timer_t;

/*
 * Makes a loop. While any loop exists the library handles SIGSEGV, to name a fiber that overflows
 * its stack, and passes each fault on to the handler that was there before. It fails if
 * XTC_IO_BACKEND (<xtc_io.h>) names a backend that cannot be had.
 */
XTC_API int xtc_loop_init(xtc_loop_t **out);

/*
 * Runs the loop on the calling thread until it is stopped, or no timer and no task is left.
 * A parked task or process keeps the run going, unless it is a daemon. A loop may be run again.
 * XTC_E_INVAL if it is running already, belongs to an executor, or the caller is on a loop; and
 * if a fiber that is not migratable has a stack from a run by another thread, since it may hold the
 * addresses of that thread's thread-locals.
 */
XTC_API int xtc_loop_run(xtc_loop_t *loop);

/*
 * Runs a short batch of what is ready, first waiting up to `timeout_ns` if nothing is.
 * XTC_OK if something ran, XTC_E_AGAIN if the time passed, XTC_E_NOTFOUND if xtc_loop_run() would
 * have ended for lack of work (daemons still get their batch), XTC_E_ABORTED if the loop was
 * stopped.
 */
XTC_API int xtc_loop_run_once(xtc_loop_t *loop, int64_t timeout_ns);

/*
 * Makes the current run return soon, or the next one at once if there is none. Tasks stay as they
 * are. On an executor's loop it stops the executor.
 */
XTC_API int xtc_loop_stop(xtc_loop_t *loop);

/*
 * Ends all that still lives on a loop that is not running, on the calling thread, and frees it.
 * Timers are cancelled and tasks that never ran are dropped. Processes are killed with reason
 * XTC_E_ABORTED and their exit hooks run. Those that are masked, unwinding or waiting in a hook
 * go on until a second passes in which nothing ends. Then each is reported and ended at its next
 * wait, and waits in hooks fail with XTC_E_ABORTED. File operations and blocking calls that have
 * begun are waited for. Not from a loop.
 */
XTC_API int xtc_loop_fini(xtc_loop_t *loop);

/* The loop that is running the caller, or NULL. */
XTC_API xtc_loop_t *xtc_loop_current(void);

/* What a stackless task returns. Any other value is reported and ends the task. */
enum {
    XTC_TASK_DONE = 0,    /* finished; its token is now stale */
    XTC_TASK_RESCHED = 1, /* call again after the others that are ready */
    XTC_TASK_PENDING = 2  /* call again after a wake */
};

typedef int (*xtc_task_fn)(xtc_task_t *self, void *user);

/* Starts a stackless task, pinned to `loop`. `out` may be NULL. */
XTC_API int xtc_task_spawn(xtc_loop_t *loop, xtc_task_fn fn, void *user, xtc_task_t **out);

/* A plain value: copy it freely and never release it. */
typedef struct xtc_waker {
    xtc_task_t *task;
    uint64_t reserved[3];
} xtc_waker_t;

XTC_API int xtc_task_waker(xtc_task_t *task, xtc_waker_t *out);

/*
 * Has the task called again. A wake that comes while it runs is kept for its next
 * XTC_TASK_PENDING, and several wakes may merge into one call. XTC_E_INVAL if the task has ended.
 */
XTC_API int xtc_waker_wake(const xtc_waker_t *waker);

/*
 * Wakes the calling stackless task after `delay_ns`; it should now return XTC_TASK_PENDING. A task
 * has one such timer: another call replaces it, an earlier wake leaves it armed, and XTC_FOREVER
 * only cancels it.
 */
XTC_API int xtc_task_park_on_timer(xtc_task_t *self, int64_t delay_ns);

/*
 * Wakes the calling stackless task once `fd` is ready for `interest` (<xtc_io.h>), has failed or is
 * closed with xtc_net_close(); it should now return XTC_TASK_PENDING. A task has one such watch:
 * another call replaces it, an earlier wake leaves it armed, and an interest of 0 only cancels it.
 * The end of a run uses it up too, so the task must try its call and be ready to park again.
 */
XTC_API int xtc_task_park_on_fd(xtc_task_t *self, int fd, uint32_t interest);

typedef void (*xtc_timer_fn)(void *user);

/*
 * Calls `fn` once on `loop` after `delay_ns`, which may not be XTC_FOREVER. Timers fire in order of
 * deadline, then of arming. `out` may be NULL, and the token needs no release.
 */
XTC_API int xtc_timer_set(xtc_loop_t *loop, int64_t delay_ns, xtc_timer_fn fn, void *user,
                          xtc_timer_t **out);

/* Cancels a timer. XTC_OK even if it has fired; XTC_E_INVAL only for what never was a timer. */
XTC_API int xtc_timer_cancel(xtc_timer_t *timer);

/*
 * The same, but tells the caller who now owns `user`. XTC_OK: this call cancelled it and `fn` will
 * never run. XTC_E_AGAIN: `fn` is running. XTC_E_NOTFOUND: it has run, or was cancelled before.
 */
XTC_API int xtc_timer_try_cancel(xtc_timer_t *timer);

#ifdef __cplusplus
}
#endif

#endif
