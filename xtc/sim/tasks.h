/* What the simulator knows about each task and timer, beside what the runtime does. */
#ifndef XTC_SIM_TASKS_H
#define XTC_SIM_TASKS_H

#include "xtc/sched/task.h"
#include "xtc/sim/world.h"

XTC_BEGIN_DECLS

struct xtc__sim_task {
    const void *slot;
    uint64_t id;
    uint64_t ordinal; /* from 1, in the order of spawning; unlike a pid, it is the same each time */
    void *host;
};

/* Made at the first call for a task. It may move at the next. */
struct xtc__sim_task *xtc__sim_task_of(struct xtc__sim *sim, const struct xtc__task *task);

/* For the seam. */
void xtc__sim_slot_made(int kind, void *slot);

/* The host of the latest task or timer in `slot`, which may be NULL. */
void *xtc__sim_host_of(struct xtc__sim *sim, const void *slot);

void xtc__sim_tasks_free(struct xtc__sim *sim);

XTC_END_DECLS

#endif
