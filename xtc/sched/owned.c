#include "xtc/sched/owned.h"

void xtc__task_free(struct xtc__task *task) {
    xtc__state_end(&task->state);
    xtc__slot_free(XTC__SLOTS_TASKS, XTC__TASK_SLOT_BYTES, task);
}

XTC_COLD static void owned_tell_walks(struct xtc__owned_walk *walk, struct xtc__task *task) {
    for (; walk != NULL; walk = walk->other) {
        walk->last = walk->last == &task->owned_link ? task->owned_link.prev : walk->last;
        walk->forget(walk, task);
    }
}

/*
 * With `retire`, ends the task and stops counting it. With `unlist`, removes it from the list.
 * Returns true if it was the loop's last task that kept the run going.
 */
static inline bool owned_remove(struct xtc__task *task, bool retire, bool unlist) {
    struct xtc__owned_tasks *owned = &task->home->owned;
    bool was_last = false;

    xtc__spin_lock(&owned->lock, XTC__RANK_OWNED);
    if (retire) {
        xtc__state_end(&task->state);
        XTC_POKE(&owned->n_alive, owned->n_alive - 1);
        owned->n_procs -= task->kind == XTC__TASK_PROC;
        was_last = !task->daemon && --owned->n_keeping_alive == 0;
    }
    XTC_ASSERT(owned->n_keeping_alive >= 0 && owned->n_alive >= owned->n_procs);
    if (unlist) {
        if (XTC_UNLIKELY(owned->walks != NULL)) {
            owned_tell_walks(owned->walks, task);
        }
        xtc__list_remove(&task->owned_link);
    }
    xtc__spin_unlock(&owned->lock, XTC__RANK_OWNED);
    return was_last;
}

void xtc__task_reap(struct xtc__task *task) {
    if (XTC_UNLIKELY(owned_remove(task, true, true))) {
        xtc__exec_drop_keep_alive(task->home->exec);
    }
    xtc__slot_free(XTC__SLOTS_TASKS, XTC__TASK_SLOT_BYTES, task);
}

void xtc__task_retire(struct xtc__task *task) {
    if (owned_remove(task, true, false)) {
        xtc__exec_drop_keep_alive(task->home->exec);
    }
}

void xtc__task_reap_retired(struct xtc__task *task) {
    (void)owned_remove(task, false, true);
    xtc__slot_free(XTC__SLOTS_TASKS, XTC__TASK_SLOT_BYTES, task);
}
