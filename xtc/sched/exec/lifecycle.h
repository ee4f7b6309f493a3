/* Running, stopping and finishing. The public calls on loops and on executors share this code. */
#ifndef XTC_SCHED_EXEC_LIFECYCLE_H
#define XTC_SCHED_EXEC_LIFECYCLE_H

#include "xtc/sched/peers.h"

/*
 * Gives the caller sole use of a ready executor, by changing its status to `status`. It fails if
 * the executor is not ready, or if the calling thread is running a loop.
 */
int xtc__exec_claim(const char *call, struct xtc_exec *exec, enum xtc__exec_status status);

/*
 * Makes the executor ready again after a run, and clears the XTC__END_ bits in `used_up`. In a
 * simulation, unless `call` is NULL, it returns the simulator's verdict on the run as an error of
 * `call`.
 */
int xtc__exec_unclaim(const char *call, struct xtc_exec *exec, unsigned used_up);

int xtc__exec_n_alive(struct xtc_exec *exec);

/*
 * Finds a fiber that is *tied* to another thread: it is on loop 0, which another thread than the
 * caller ran last, and its frames may hold addresses of that thread's thread-locals. Returns NULL
 * if there is none. With `only_if_resumed`, it ignores fibers that a kill would end at once. The
 * caller has claimed the executor, and has not started to run it.
 */
struct xtc__task *xtc__exec_find_tied(struct xtc_exec *exec, bool only_if_resumed);

int xtc__exec_run(const char *call, struct xtc_exec *exec);
int xtc__exec_stop(const char *call, struct xtc_exec *exec);

/* Kills every task, waits for them to end, and recycles the executor. It is in finish.c. */
int xtc__exec_finish(const char *call, struct xtc_exec *exec);

#endif
