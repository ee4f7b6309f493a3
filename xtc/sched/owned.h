/*
 * A task's life: it is made, admitted to the owned tasks of its home loop, started, and finally
 * reaped.
 */
#ifndef XTC_SCHED_OWNED_H
#define XTC_SCHED_OWNED_H

#include "probes/codes.h"
#include "xtc/sched/peers.h"
#include "xtc/sched/runq.h"

XTC_BEGIN_DECLS

/*
 * Allocates a task for `loop`, which no other thread knows of yet. It starts out pinned, and not a
 * daemon.
 */
static inline int xtc__task_make(const char *call, struct xtc_loop *loop, enum xtc__task_kind kind,
                                 struct xtc__task **out) {
    struct xtc__task *task;
    void *slot = NULL;
    int rc = xtc__slot_alloc(XTC__SLOTS_TASKS, XTC__TASK_SLOT_BYTES, (uint16_t)(loop->index + 1),
                             call, &slot);

    if (XTC_UNLIKELY(rc != XTC_OK)) {
        return rc;
    }
    /* The slot's previous task left no fiber, locals, park reason or timer behind. */
    task = (struct xtc__task *)slot;
    XTC_ASSERT(task->fiber == NULL && task->locals == NULL && task->park_reason == 0);
    XTC_ASSERT(XTC_PEEK(&task->state) == 0 && XTC_PEEK(&task->timer.id) == 0);
    task->kind = (uint8_t)kind;
    task->migratable = false;
    task->daemon = false;
    task->lane = XTC__LANE_DEFAULT;
    task->unwinds = false;
    task->mask_depth = 0;
    task->home = loop;
    task->scope = 0;
    XTC_POKE(&task->kill_hint, 0);
    XTC_STORE(&task->exiting, 0, RELAXED);
    XTC_STORE(&task->loop, loop, RELAXED);
    xtc__state_begin(&task->state, task->id, kind != XTC__TASK_STACKLESS ? XTC__STATE_FIBER : 0);
    *out = task;
    return XTC_OK;
}

/* Undoes xtc__task_make(). */
void xtc__task_free(struct xtc__task *task);

/*
 * Adds the task to its home loop's owned tasks, after which the caller must start it. It fails, as
 * an error of `call`, if the loop is finishing.
 */
static inline int xtc__task_admit(const char *call, struct xtc__task *task) {
    struct xtc_loop *loop = task->home;
    struct xtc__owned_tasks *owned = &loop->owned;

    xtc__spin_lock(&owned->lock, XTC__RANK_OWNED);
    if (XTC_UNLIKELY(!owned->open)) {
        xtc__spin_unlock(&owned->lock, XTC__RANK_OWNED);
        return xtc__exec_fail_closed(call, loop->exec);
    }
    xtc__list_append(&owned->tasks, &task->owned_link);
    XTC_POKE(&owned->n_alive, owned->n_alive + 1);
    owned->n_procs += task->kind == XTC__TASK_PROC;
    if (!task->daemon && XTC_UNLIKELY(owned->n_keeping_alive++ == 0)) {
        xtc__exec_add_keep_alive(loop->exec);
    }
    xtc__spin_unlock(&owned->lock, XTC__RANK_OWNED);
    return XTC_OK;
}

static inline void xtc__task_note_start(const struct xtc__task *task) {
    if (xtc__loop_has_slow_path(task->home, XTC__SLOW_ON_SPAWN)) {
        task->home->observer->spawned(task);
    }
}

/* Queues an admitted task. It may run, and end, before this returns. */
static inline void xtc__task_start(struct xtc__task *task) {
    xtc__task_note_start(task);
    if (XTC_LIKELY(task->home == XTC_THREAD(loop))) {
        xtc__runq_push(task->home, task);
    } else {
        xtc__runq_post(task->home, task);
    }
}

/* Makes the task's token stale, removes it from its loop's owned tasks, and frees it. */
void xtc__task_reap(struct xtc__task *task);

/*
 * These split xtc__task_reap() in two, for a task whose result outlives it. xtc__task_retire()
 * makes the token stale and stops counting the task as alive. xtc__task_reap_retired() removes it
 * from the list and frees it.
 */
void xtc__task_retire(struct xtc__task *task);
void xtc__task_reap_retired(struct xtc__task *task);

XTC_END_DECLS

#endif
