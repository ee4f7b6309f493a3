/* A task's life: it is made, admitted to the roster of its home loop, started, and reaped. */
#ifndef XTC_SCHED_ROSTER_H
#define XTC_SCHED_ROSTER_H

#include "probes/codes.h"
#include "xtc/sched/observe.h"
#include "xtc/sched/runq.h"

XTC_BEGIN_DECLS

/* A task for `loop` that nobody else knows yet: pinned, and keeping the run going. */
XTC_INLINE int xtc__task_make(const char *call, struct xtc_loop *loop, enum xtc__task_kind kind,
                              struct xtc__task **out) {
    struct xtc__task *task;
    void *slot = NULL;
    int rc = xtc__slot_alloc(XTC__SLOTS_TASKS, XTC__TASK_SLOT_BYTES, (uint16_t)(loop->index + 1),
                             call, &slot);

    if (XTC_UNLIKELY(rc != XTC_OK)) {
        return rc;
    }
    /* The last task here left no fiber, locals, park reason or timer behind. */
    task = (struct xtc__task *)slot;
    task->kind = (uint8_t)kind;
    task->migratable = false;
    task->daemon = false;
    task->lane = XTC__LANE_DEFAULT;
    task->unwinds = false;
    task->mask_depth = 0;
    task->home = loop;
    XTC_STORE(&task->exiting, false, RELAXED);
    XTC_STORE(&task->loop, loop, RELAXED);
    XTC_STORE(&task->state, xtc__state_initial(task->id, kind != XTC__TASK_STACKLESS), RELEASE);
    *out = task;
    return XTC_OK;
}

/* Undoes xtc__task_make(). */
void xtc__task_free(struct xtc__task *task);

/* After this the task must be started. Fails, as an error of `call`, if the loop is finishing. */
XTC_INLINE int xtc__task_admit(const char *call, struct xtc__task *task) {
    struct xtc_loop *loop = task->home;
    struct xtc__roster *roster = &loop->roster;

    xtc__spin_lock(&roster->lock, XTC__RANK_ROSTER);
    if (XTC_UNLIKELY(!roster->open)) {
        xtc__spin_unlock(&roster->lock, XTC__RANK_ROSTER);
        return xtc__exec_fail_closed(call, loop->exec);
    }
    xtc__list_append(&roster->tasks, &task->roster);
    roster->n_alive++;
    roster->n_procs += task->kind == XTC__TASK_PROC;
    if (!task->daemon && XTC_UNLIKELY(roster->n_holding++ == 0)) {
        xtc__exec_hold(loop->exec);
    }
    xtc__spin_unlock(&roster->lock, XTC__RANK_ROSTER);
    return XTC_OK;
}

/* Queues an admitted task. It may run, and end, before this returns. */
XTC_INLINE void xtc__task_start(struct xtc__task *task) {
    if (xtc__journal_wants(XTC_TAIL_SCHED)) {
        xtc__observe_spawn(task);
    }
    if (XTC_LIKELY(task->home == XTC_THREAD(loop))) {
        xtc__runq_push(task->home, task);
    } else {
        xtc__runq_post(task->home, task);
    }
}

/* Makes the token stale, takes the task off its roster, and frees it. */
void xtc__task_reap(struct xtc__task *task);

/* The two halves of that, for a task whose result outlives it. */
void xtc__task_retire(struct xtc__task *task);
void xtc__task_reap_retired(struct xtc__task *task);

XTC_END_DECLS

#endif
