/* What a loop does with nothing to run, and how others get its attention. */
#ifndef XTC_SCHED_IDLE_H
#define XTC_SCHED_IDLE_H

#include "xtc/sched/loop.h"

XTC_BEGIN_DECLS

/*
 * Spins, steals and sleeps until the loop has a task or a due timer, its executor should end, or
 * `limit_ns` has come. While the executor is finishing, a lack of holds does not end the wait.
 */
void xtc__loop_idle(struct xtc_loop *loop, int64_t limit_ns);

/* Any thread, after giving the loop something to do. True if this call woke it. */
bool xtc__loop_ring(struct xtc_loop *loop);

/* Any thread. Wakes one sleeping loop of the same executor, other than this, if there is one. */
void xtc__loop_ring_a_peer(struct xtc_loop *loop);

/* Any thread: the loop may be too busy for its stealable tasks. False if that was known. */
bool xtc__loop_offer(struct xtc_loop *loop);

XTC_END_DECLS

#endif
