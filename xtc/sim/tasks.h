/* The simulator's own record of each task and timer, which it keeps beside the runtime's. */
#ifndef XTC_SIM_TASKS_H
#define XTC_SIM_TASKS_H

#include "xtc/sched/task.h"
#include "xtc/sim/simulation.h"

struct xtc__sim_task {
    const void *slot;
    uint64_t id;
    /* Counts from 1 in the order of spawning. Unlike a pid, it is the same in every replay. */
    uint64_t ordinal;
    void *host; /* the simulated host that it runs on (xtc__sim_own_host()) */
};

/* Returns the record of `task`, making it if need be. The next call may move the record. */
struct xtc__sim_task *xtc__sim_task_of(struct xtc__sim *sim, const struct xtc__task *task);

/* The seam's `slot_made` call. A new task or timer inherits the caller's host. */
void xtc__sim_slot_made(int kind, void *slot);

/* Returns the host of the latest task or timer in `slot`. A NULL `slot` gives NULL. */
void *xtc__sim_host_of(struct xtc__sim *sim, const void *slot);

void xtc__sim_tasks_free(struct xtc__sim *sim);

#endif
