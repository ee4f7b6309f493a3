#include "xtc/sched/task.h"

#include "probes/codes.h"
#include "probes/probes.h"
#include "xtc/base/error.h"
#include "xtc/sched/runq.h"

_Static_assert(offsetof(struct xtc__task, id) == offsetof(struct xtc__slot, token),
               "a task starts as a slot does");

int xtc__task_make(const char *call, struct xtc_loop *loop, enum xtc__task_kind kind,
                   struct xtc__task **out) {
    struct xtc__task *task;
    void *slot;
    int rc = xtc__slot_alloc(XTC__SLOTS_TASKS, XTC__TASK_SLOT_BYTES, (uint16_t)(loop->index + 1),
                             call, &slot);

    if (XTC_UNLIKELY(rc != XTC_OK)) {
        return rc;
    }
    /* The last task here left no fiber, locals, park reason, timer or awaiter behind. */
    task = slot;
    task->kind = (uint8_t)kind;
    task->migratable = false;
    task->daemon = false;
    task->unwinds = false;
    task->mask_depth = 0;
    task->home = loop;
    XTC_STORE(&task->exiting, false, RELAXED);
    XTC_STORE(&task->loop, loop, RELAXED);
    XTC_STORE(&task->state, xtc__state_initial(task->id, kind != XTC__TASK_STACKLESS), RELEASE);
    *out = task;
    return XTC_OK;
}

void xtc__task_free(struct xtc__task *task) {
    XTC_STORE(&task->state, 0, RELAXED);
    xtc__slot_free(XTC__SLOTS_TASKS, XTC__TASK_SLOT_BYTES, task);
}

int xtc__task_admit(const char *call, struct xtc__task *task) {
    struct xtc_loop *loop = task->home;
    struct xtc__roster *roster = &loop->roster;
    bool open;

    xtc__spin_lock(&roster->lock, XTC__RANK_ROSTER);
    open = roster->open;
    if (XTC_LIKELY(open)) {
        xtc__list_append(&roster->tasks, &task->roster);
        roster->n_alive++;
        roster->n_procs += task->kind == XTC__TASK_PROC;
        if (!task->daemon && roster->n_holding++ == 0) {
            xtc__exec_hold(loop->exec);
        }
    }
    xtc__spin_unlock(&roster->lock, XTC__RANK_ROSTER);
    return XTC_LIKELY(open) ? XTC_OK : xtc__exec_fail_closed(call, loop->exec);
}

void xtc__task_start(struct xtc__task *task) {
    if (task->home == xtc__this_thread()->loop) {
        xtc__runq_push(task->home, task);
    } else {
        xtc__runq_post(task->home, task);
    }
}

XTC_INLINE void task_leave(struct xtc__task *task, bool retire, bool unlist) {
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
    task_leave(task, true, true);
}

void xtc__task_retire(struct xtc__task *task) {
    task_leave(task, true, false);
}

void xtc__task_reap_retired(struct xtc__task *task) {
    task_leave(task, false, true);
}

XTC_PROBE_SITE bool xtc__task_wake(struct xtc__task *task, uint64_t id, uint64_t kill) {
    uint64_t seen;
    enum xtc__wake_duty duty = xtc__state_wake(&task->state, id, kill, &seen);
    struct xtc_loop *here = xtc__this_thread()->loop;
    struct xtc_loop *target;
    int how = XTC__HOW_LATCHED;

    if (XTC_UNLIKELY(duty == XTC__WAKE_STALE)) {
        return false;
    }
    target = XTC_LOAD(&task->loop, RELAXED);
    if (XTC_LIKELY(duty == XTC__WAKE_ENQUEUE)) {
        /* A migratable task joins its waker, so those that talk mostly to each other share a loop.
         */
        if (target != here && task->migratable && here != NULL && here->exec == target->exec) {
            target = here;
        }
        how = target == here ? XTC__HOW_LOCAL : XTC__HOW_REMOTE;
    }
    XTC_OPAQUE(how);
    /* Before the task is queued, so that no tracer sees it resume first. */
    if (XTC_LIKELY((seen & XTC__STATE_FIBER) != 0)) {
        XTC_PROBE(FIBER_WAKE, (uintptr_t)id, target->index, how);
    }
    if (XTC_LIKELY(how == XTC__HOW_LOCAL)) {
        xtc__runq_push_woken(target, task);
    } else if (how == XTC__HOW_REMOTE) {
        xtc__runq_post(target, task);
    }
    return true;
}

void xtc__task_limit_generations(uint32_t n) {
    XTC_STORE(&xtc__slot_tables[XTC__SLOTS_TASKS].generation_limit, n, RELAXED);
}
