#include "xtc/sched/roster.h"

void xtc__task_free(struct xtc__task *task) {
    XTC_STORE(&task->state, 0, RELAXED);
    xtc__slot_free(XTC__SLOTS_TASKS, XTC__TASK_SLOT_BYTES, task);
}

XTC_INLINE void roster_leave(struct xtc__task *task, bool retire, bool unlist) {
    struct xtc_loop *loop = task->home;
    struct xtc__roster *roster = &loop->roster;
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
    if (unlist) {
        xtc__slot_free(XTC__SLOTS_TASKS, XTC__TASK_SLOT_BYTES, task);
    }
    if (XTC_UNLIKELY(was_last)) {
        xtc__exec_release(loop->exec);
    }
}

void xtc__task_reap(struct xtc__task *task) {
    roster_leave(task, true, true);
}

void xtc__task_retire(struct xtc__task *task) {
    roster_leave(task, true, false);
}

void xtc__task_reap_retired(struct xtc__task *task) {
    roster_leave(task, false, true);
}
