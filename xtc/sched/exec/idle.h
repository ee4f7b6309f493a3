/* What a loop does with nothing to run. */
#ifndef XTC_SCHED_EXEC_IDLE_H
#define XTC_SCHED_EXEC_IDLE_H

#include "xtc/sched/peers.h"

/*
 * Spins, steals and sleeps until the loop has a task or a due timer, its executor should end, or
 * `limit_ns` has come. It also returns when no keep-alive is left. While the executor is finishing,
 * though, neither that nor a stop ends the wait.
 */
void xtc__loop_idle(struct xtc_loop *loop, int64_t limit_ns);

#endif
