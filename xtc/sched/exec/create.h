/* Making executors, and taking them back for reuse. */
#ifndef XTC_SCHED_EXEC_CREATE_H
#define XTC_SCHED_EXEC_CREATE_H

#include "xtc/sched/peers.h"

/* Creates an executor that is ready to run. A standalone one must have exactly one loop. */
int xtc__exec_create(const char *call, int n_loops, bool standalone, struct xtc_exec **out);

/* Keeps a finished executor for reuse. It must have no task and no timer left. */
void xtc__exec_recycle(struct xtc_exec *exec);

/* Gives another seam to the loops of an executor that has not run. */
void xtc__exec_set_seam(struct xtc_exec *exec, const struct xtc__seam *seam);

/*
 * Does the set-up that the program's first loop needs, unless that has been done. A simulation
 * calls it before it begins.
 */
void xtc__start_up(void);

/*
 * The part of xtc__start_up() that environment variables ask for. It is defined in //inspect, which
 * is above this package. It is called by name, not through a pointer, because otherwise a static
 * link would leave that code out.
 */
void xtc__start_from_environment(void);

#endif
