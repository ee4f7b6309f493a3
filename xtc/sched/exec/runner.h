/*
 * A *runner* is the thread of one loop of an executor. Loop 0 has none, since it runs on the
 * caller's thread. A runner is kept between runs while any task is alive, because a pinned fiber
 * may hold the addresses of its thread's thread-locals.
 *
 * Only the thread that has claimed the executor may call these functions.
 */
#ifndef XTC_SCHED_EXEC_RUNNER_H
#define XTC_SCHED_EXEC_RUNNER_H

#include "xtc/sched/peers.h"

/*
 * Tells the loop's runner to run the loop, and starts the thread if need be. Returns 0 or an errno.
 */
int xtc__runner_start(struct xtc_loop *loop);

/*
 * Waits until the run that xtc__runner_start() began has ended. A simulated thread is not kept
 * afterwards, as it has no thread-locals of its own.
 */
void xtc__runner_await(struct xtc_loop *loop);

/*
 * Calls `fn` on the loop's runner, and waits for it to return. If the loop has no runner, `fn` runs
 * on the calling thread.
 */
void xtc__runner_call(struct xtc_loop *loop, void (*fn)(struct xtc_loop *loop, void *arg),
                      void *arg);

/* Ends the threads of all the executor's loops. */
void xtc__runners_end(struct xtc_exec *exec);

#endif
