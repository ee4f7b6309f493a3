/*
 * The thread of each loop of an executor but the first. It is kept between runs while tasks live,
 * because a pinned fiber holds the addresses of its thread's thread-locals.
 *
 * Only whoever has claimed the executor makes these calls.
 */
#ifndef XTC_SCHED_EXEC_RUNNER_H
#define XTC_SCHED_EXEC_RUNNER_H

#include "xtc/sched/peers.h"

XTC_BEGIN_DECLS

/* Has the loop's thread, which is started if need be, run the loop. 0 or an errno. */
int xtc__runner_start(struct xtc_loop *loop);

/* Waits until that run has ended. A simulated thread ends with it, as it has no thread-locals. */
void xtc__runner_await(struct xtc_loop *loop);

/* Calls `fn` on the loop's thread and waits for it; on the caller's, if the loop has none. */
void xtc__runner_call(struct xtc_loop *loop, void (*fn)(struct xtc_loop *loop, void *arg),
                      void *arg);

/* Ends the threads of all the executor's loops. */
void xtc__runners_end(struct xtc_exec *exec);

XTC_END_DECLS

#endif
