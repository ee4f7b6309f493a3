/* Every executor in the program, standalone loops included: making, listing and recycling them. */
#ifndef XTC_SCHED_REGISTRY_H
#define XTC_SCHED_REGISTRY_H

#include "xtc/sched/loop.h"

XTC_BEGIN_DECLS

/* A new executor, ready to run. A standalone one has one loop. */
int xtc__registry_open(const char *call, int n_loops, bool standalone, struct xtc_exec **out);

/* Takes back an executor that has no task and no timer left. */
void xtc__registry_close(struct xtc_exec *exec);

/* While the registry is locked no loop comes or goes, and the next two may be called. */
void xtc__registry_lock(void);
void xtc__registry_unlock(void);

int xtc__registry_n_loops(void);

/* The loop after `loop`, oldest executor first; NULL starts and ends the walk. */
struct xtc_loop *xtc__registry_next(struct xtc_loop *loop);

/* What the program's first loop starts. A simulation does it before its thread goes inside. */
void xtc__registry_start_up(void);

/* Gives the loops of an executor that has not run the seam of another world. */
void xtc__exec_set_seam(struct xtc_exec *exec, const struct xtc__seam *seam);

XTC_END_DECLS

#endif
