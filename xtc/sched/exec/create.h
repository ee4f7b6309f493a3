/* Making executors, and taking them back for reuse. */
#ifndef XTC_SCHED_EXEC_CREATE_H
#define XTC_SCHED_EXEC_CREATE_H

#include "xtc/sched/peers.h"

XTC_BEGIN_DECLS

/* A new executor, ready to run. A standalone one has one loop. */
int xtc__exec_create(const char *call, int n_loops, bool standalone, struct xtc_exec **out);

/* Takes back an executor that has no task and no timer left. */
void xtc__exec_recycle(struct xtc_exec *exec);

/* Gives another seam to the loops of an executor that has not run. */
void xtc__exec_set_seam(struct xtc_exec *exec, const struct xtc__seam *seam);

/* Does, once, what the program's first loop needs. A simulation calls it before it begins. */
void xtc__start_up(void);

/*
 * The part of that which the environment asks for. It is defined in //inspect, above this package,
 * since only a reference by name makes a static link include that code.
 */
void xtc__start_from_environment(void);

XTC_END_DECLS

#endif
