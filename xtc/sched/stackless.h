/* Stackless tasks: functions that the scheduler calls on its own stack until they are done. */
#ifndef XTC_SCHED_STACKLESS_H
#define XTC_SCHED_STACKLESS_H

#include "xtc/sched/task.h"

int xtc__stackless_spawn(const char *call, struct xtc_loop *loop, bool migratable, xtc_task_fn fn,
                         void *user, xtc_task_t **out);

/* Runs one turn of `task`, which is the loop's current task, and then queues, parks or reaps it. */
void xtc__stackless_run(struct xtc_loop *loop, struct xtc__task *task);

#endif
