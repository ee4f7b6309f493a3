/* Reading tasks that other threads own. */
#ifndef XTC_INSPECT_TASKS_H
#define XTC_INSPECT_TASKS_H

#include <xtc_inspect.h>

#include "xtc/proc/proc.h"

XTC_BEGIN_DECLS

/* An enum xtc_proc_run_state, for a live task whose word was `state`. */
int xtc__task_run_state(const struct xtc__task *task, uint64_t state);

/* With the mailbox locked, at `state`. */
void xtc__proc_read_info(const struct xtc__proc *proc, uint64_t state, xtc_proc_info_t *out);

/* With its roster locked. */
void xtc__loop_read_info(const struct xtc_loop *loop, xtc_loop_info_t *out);

/*
 * The live task of a real loop in slot `index`, with its word in `*state`; else NULL. It takes no
 * lock, so the task may end at once, though its memory stays a task's.
 */
static inline struct xtc__task *xtc__task_in_slot(uint32_t index, uint64_t *state) {
    struct xtc__task *task =
        (struct xtc__task *)xtc__slot_at(XTC__SLOTS_TASKS, XTC__TASK_SLOT_BYTES, index);

    /* Acquire: pairs with the store that makes the task, which follows that of its loop. */
    *state = task != NULL ? __atomic_load_n(&task->state, __ATOMIC_ACQUIRE) : 0;
    return *state != 0 && !xtc__loop_is_simulated(XTC_PEEK(&task->loop)) ? task : NULL;
}

XTC_END_DECLS

#endif
