/* Running, stopping and finishing, as the calls on loops and on executors share them. */
#ifndef XTC_SCHED_EXEC_LIFECYCLE_H
#define XTC_SCHED_EXEC_LIFECYCLE_H

#include "xtc/sched/peers.h"

XTC_BEGIN_DECLS

/* Moves a ready executor to `status`, for a caller that is on no loop. */
int xtc__exec_claim(const char *call, struct xtc_exec *exec, enum xtc__exec_status status);

/*
 * After a run: makes the executor ready again, and forgets the XTC__END_ reasons in `used_up`.
 * Unless `call` is NULL, the result is a simulation's verdict on the run, as an error of `call`.
 */
int xtc__exec_unclaim(const char *call, struct xtc_exec *exec, unsigned used_up);

int xtc__exec_n_alive(struct xtc_exec *exec);

/*
 * For whoever has claimed the executor, before it runs: a fiber of loop 0 that is pinned to another
 * thread than the caller's, or NULL. With `only_if_resumed`, one that a kill does not end at once.
 */
struct xtc__task *xtc__exec_find_tied(struct xtc_exec *exec, bool only_if_resumed);

int xtc__exec_run(const char *call, struct xtc_exec *exec);
int xtc__exec_stop(const char *call, struct xtc_exec *exec);

/* In finish.c. */
int xtc__exec_finish(const char *call, struct xtc_exec *exec);

XTC_END_DECLS

#endif
