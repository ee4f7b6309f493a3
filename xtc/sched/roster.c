#include "xtc/sched/roster.h"

void xtc__task_free(struct xtc__task *task) {
    XTC_STORE(&task->state, 0, RELAXED);
    xtc__slot_free(XTC__SLOTS_TASKS, XTC__TASK_SLOT_BYTES, task);
}

/* False while tasks that keep the run going are left. */
XTC_INLINE bool roster_leave(struct xtc__task *task, bool retire, bool unlist) {
    struct xtc__roster *roster = &task->home->roster;
    bool was_last = false;

    xtc__spin_lock(&roster->lock, XTC__RANK_ROSTER);
    if (retire) {
        XTC_STORE(&task->state, 0, RELAXED);
        roster->n_alive--;
        roster->n_procs -= task->kind == XTC__TASK_PROC;
        was_last = !task->daemon && --roster->n_holding == 0;
    }
    if (unlist) {
        xtc__list_remove(&task->roster);
    }
    xtc__spin_unlock(&roster->lock, XTC__RANK_ROSTER);
    return was_last;
}

void xtc__task_reap(struct xtc__task *task) {
    if (XTC_UNLIKELY(roster_leave(task, true, true))) {
        xtc__exec_release(task->home->exec);
    }
    xtc__slot_free(XTC__SLOTS_TASKS, XTC__TASK_SLOT_BYTES, task);
}

void xtc__task_retire(struct xtc__task *task) {
    if (roster_leave(task, true, false)) {
        xtc__exec_release(task->home->exec);
    }
}

void xtc__task_reap_retired(struct xtc__task *task) {
    (void)roster_leave(task, false, true);
    xtc__slot_free(XTC__SLOTS_TASKS, XTC__TASK_SLOT_BYTES, task);
}
