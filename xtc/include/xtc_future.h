/*
 * Futures: one result, handed once from whoever has the promise to whoever has the future.
 *
 *  - Each handle has one user at a time, which may be any fiber, task or thread, and is used up by
 *    exactly one call. The pair counts against the memory cap until both are.
 *  - A process that has a promise should own it (xtc_promise_set_owner()). If it is killed, its end
 *    then fails the future, which would otherwise stay pending for ever.
 */
#ifndef XTC_FUTURE_H
#define XTC_FUTURE_H

#include <xtc_proc.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct xtc_promise xtc_promise_t;
typedef struct xtc_future xtc_future_t;

XTC_API int xtc_future_new_pair(xtc_promise_t **promise, xtc_future_t **future);

/*
 * Makes `pid` the promise's owner, or with XTC_PID_NONE leaves it without one. If the owner ends
 * first, after its exit hooks, that drops the promise. A new process calls this with xtc_self()
 * before it first waits. To send a promise in a message, make the receiver its owner beforehand.
 *
 * XTC_E_INVAL if `pid` has ended; the promise then has no owner. Anyone but the owner may use an
 * owned promise only while the future has not been used up, and gets XTC_E_ABORTED if it has been
 * dropped by the owner's end.
 */
XTC_API int xtc_promise_set_owner(xtc_promise_t *promise, xtc_pid_t pid);

/*
 * Makes the future ready, and uses up the promise. `status` is what the wait will return. It never
 * waits, and succeeds even if the future has been dropped; nobody then sees `value`.
 */
XTC_API int xtc_promise_set(xtc_promise_t *promise, intptr_t value, int status);

/* The same with value 0 and status XTC_E_ABORTED. NULL does nothing. */
XTC_API void xtc_promise_drop(xtc_promise_t *promise);

/*
 * Waits until the future is ready and returns its status. `value`, which may be NULL, gets its
 * value, or 0 if the wait failed. The future is used up however the call ends, even by a kill.
 */
XTC_API int xtc_future_await(xtc_future_t *future, intptr_t *value);

/*
 * The same with a timeout. XTC_E_AGAIN always means that it ran out, and only then does the caller
 * still have the future. So a promise's own XTC_E_AGAIN is given as XTC_E_ABORTED, with its value;
 * only xtc_future_await() gives that status as it is.
 *
 * Every other end uses the future up: any status, a wait that is refused, a deadline, and a kill,
 * whether or not the caller unwinds. So pop a hook that would drop the future before either call.
 */
XTC_API int xtc_future_wait(xtc_future_t *future, intptr_t *value, int64_t timeout_ns);

/* 1 if a wait would return at once, else 0. The caller keeps the future. */
XTC_API int xtc_future_ready(xtc_future_t *future);

/* Uses up a future without waiting. The promise stays usable. NULL does nothing. */
XTC_API void xtc_future_drop(xtc_future_t *future);

/*
 * These use up `n` distinct futures, and give one that stands for them. On failure the caller keeps
 * them all. `out` may point into `futures`, and results may be combined again to any depth. Those
 * that are ready already count as becoming so in the array's order.
 *
 * _all is ready when all of them are, so at once if `n` is 0. Its value is `n`, and its status is
 * the first to arrive that is not XTC_OK, if any.
 *
 * _any takes the value and the status of the first to be ready. `n` is at least 1.
 */
XTC_API int xtc_future_when_all(xtc_future_t *const *futures, int n, xtc_future_t **out);
XTC_API int xtc_future_when_any(xtc_future_t *const *futures, int n, xtc_future_t **out);

#ifdef __cplusplus
}
#endif

#endif
