/* Functions for reading tasks and loops that belong to other threads. */
#ifndef XTC_INSPECT_TASKS_H
#define XTC_INSPECT_TASKS_H

#include <xtc_inspect.h>

#include "xtc/proc/proc.h"

/* Returns the enum xtc_proc_run_state of a live task. `state` is the value of its state word. */
int xtc__task_run_state(const struct xtc__task *task, uint64_t state);

/* The caller has locked the process's mailbox, and `state` is the value of its state word. */
void xtc__proc_read_info(const struct xtc__proc *proc, uint64_t state, xtc_proc_info_t *out);

/* The caller holds `loop->owned.lock`. */
void xtc__loop_read_info(const struct xtc_loop *loop, xtc_loop_info_t *out);

/*
 * Returns the task in slot `index`, and stores its state word in `*state`. Returns NULL if the slot
 * is free or the task is simulated. No lock is taken, so the task may end at any moment, but a
 * slot's memory always remains safe to read as a task.
 */
static inline struct xtc__task *xtc__task_in_slot(uint32_t index, uint64_t *state) {
    struct xtc__task *task =
        (struct xtc__task *)xtc__slot_at(XTC__SLOTS_TASKS, XTC__TASK_SLOT_BYTES, index);

    /* This pairs with the store that creates the task, so `task->loop` is set if the word is. */
    *state = task != NULL ? __atomic_load_n(&task->state, __ATOMIC_ACQUIRE) : 0;
    return *state != 0 && !xtc__loop_is_simulated(XTC_PEEK(&task->loop)) ? task : NULL;
}

#endif
