/*
 * The usual switch is a chain of tail calls: xtc__fiber_depart(), xtc__dispatch(), dispatch_begin()
 * and the assembly routine, which returns straight into the next fiber. Each of the C functions has
 * one probe site, and needs no stack frame.
 */
#include "xtc/sched/dispatch.h"

#include "platforms/cpu/context.h"
#include "probes/probes.h"
#include "xtc/sched/switch.h"
#include "xtc/sched/wait.h"

static inline void dispatch_set_current(struct xtc_loop *loop, struct xtc__task *task) {
    xtc__this_thread()->task = task;
    XTC_STORE(&loop->current, task, RELAXED);
}

XTC_PROBE_SITE static void dispatch_begin(struct xtc_loop *loop, void **from,
                                          struct xtc__task *next) {
    XTC_PROBE(TASK_RUN_START, (uintptr_t)next->id, loop->index, (int)next->lane);
    XTC_ASSERT((XTC_PEEK(&next->state) & XTC__STATE_PARKED) == 0 && XTC_PEEK(&next->state) != 0);
    XTC_ASSERT(XTC_PEEK(&next->loop) == loop && next->home->exec == loop->exec);
    dispatch_set_current(loop, next);
    XTC_OWNER_ADD(&loop->tasks_run, 1);
    next->budget = XTC__TURN_BUDGET;
    if (XTC_LIKELY(next->fiber != NULL && xtc__switch_is_plain(loop) &&
                   !xtc__guards_are(XTC__GUARDS_MOVE))) {
        xtc__context_switch(from, &next->sp);
    } else {
        xtc__switch(loop, from, next);
    }
}

/*
 * Picks the next task, or returns NULL if none is ready or the batch is over. The caller has
 * already decremented `turns_left`. A migratable fiber that is yielding is not queued yet, so it is
 * picked here if nothing else is ready.
 */
static inline struct xtc__task *dispatch_pick(struct xtc_loop *loop) {
    struct xtc__task *next = NULL;

    if (loop->turns_left >= 0) {
        next = xtc__runq_pop(loop);
        if (next == NULL && loop->leaving != NULL && loop->leaving_how == XTC__LEAVE_YIELD) {
            next = loop->leaving;
            loop->leaving = NULL;
        }
    }
    return next;
}

XTC_NOINLINE static struct xtc__task *
dispatch_pick_observed(struct xtc_loop *loop, struct xtc__task *done, enum xtc__verdict verdict) {
    struct xtc__task *next = xtc__loop_is_simulated(loop)
                                 ? loop->seam->sim->pick(loop, dispatch_pick)
                                 : dispatch_pick(loop);

    loop->observer->switched(loop, done, verdict, next);
    return next;
}

/* The slow path of a switch. `done` is NULL if the scheduler itself is the caller. */
XTC_NOINLINE static void dispatch_search(struct xtc_loop *loop, struct xtc__task *done,
                                         enum xtc__verdict verdict, void **from) {
    struct xtc__task *next = xtc__loop_has_slow_path(loop, XTC__SLOW_ON_SEARCH)
                                 ? dispatch_pick_observed(loop, done, verdict)
                                 : dispatch_pick(loop);

    if (next != NULL) {
        XTC_STORE(&next->loop, loop, RELAXED);
        dispatch_begin(loop, from, next);
    } else {
        dispatch_set_current(loop, NULL);
        xtc__switch(loop, from, NULL);
    }
}

XTC_PROBE_SITE void xtc__dispatch(struct xtc_loop *loop, struct xtc__task *done,
                                  enum xtc__verdict verdict, void **from) {
    struct xtc__task *next;

    XTC_PROBE(TASK_RUN_DONE, (uintptr_t)done->id, loop->index, (int)verdict);
    XTC_ASSERT(xtc__no_lock_held());
    XTC_ASSERT(loop == XTC_THREAD(loop) && done == xtc__current());
    if (XTC_UNLIKELY(from == NULL)) {
        dispatch_set_current(loop, NULL);
        if (xtc__loop_has_slow_path(loop, XTC__SLOW_ON_TURN)) {
            loop->observer->switched(loop, done, verdict, NULL);
        }
        return;
    }
    next = XTC_LIKELY(--loop->turns_left >= 0) ? xtc__runq_pop_quickly(loop) : NULL;
    if (XTC_LIKELY(next != NULL)) {
        dispatch_begin(loop, from, next);
    } else {
        dispatch_search(loop, done, verdict, from);
    }
}

XTC_PROBE_SITE void xtc__fiber_depart(struct xtc_loop *loop, struct xtc__task *task,
                                      uint64_t state) {
    /* The probe fires before the unlock, so that no tracer sees the wake before the park. */
    XTC_PROBE(FIBER_PARK, (uintptr_t)task->id, (int)task->park_reason, task->wait_object);
    XTC_ASSERT((state & XTC__STATE_PARKED) != 0 ? !task->migratable : loop->leaving == task);
    task->parked_at_ns = loop->batch_ns;
    xtc__state_unlock(&task->state, state);
    xtc__dispatch(loop, task, XTC__VERDICT_PARKED, &task->sp);
}

XTC_PROBE_SITE void xtc__fiber_resume(struct xtc__task *task) {
    XTC_PROBE(FIBER_RESUME, (uintptr_t)task->id, (int)task->park_reason, task->wait_object);
    XTC_STORE(&task->park_reason, 0, RELAXED);
    xtc__arrive(XTC_LOAD(&task->loop, RELAXED));
}

void xtc__fiber_hibernate(struct xtc__task *task, uint64_t state) {
    struct xtc_loop *loop = XTC_LOAD(&task->loop, RELAXED);

    xtc__leave_note(loop, task, XTC__LEAVE_HIBERNATE);
    xtc__fiber_depart(loop, task, state);
    xtc__panic(__func__, "a hibernating fiber came back to its old stack");
}

/*
 * Parks or queues a migratable fiber that has left its stack. If its turn made many calls, the loop
 * counts as running a stream until it has queued some more tasks (exec/steal.h).
 */
static inline void leave_commit_wait(struct xtc_loop *loop, struct xtc__task *task,
                                     enum xtc__leaving how) {
    enum { STREAM_CALLS = XTC_CAPACITY(32, 1), STREAM_PUSHES = XTC_CAPACITY(16, 2) };

    if (XTC_UNLIKELY(task->budget < XTC__TURN_BUDGET - STREAM_CALLS)) {
        XTC_POKE(&loop->stealable.stream_end, XTC_PEEK(&loop->stealable.tail) + STREAM_PUSHES);
    }
    if (how == XTC__LEAVE_YIELD || !xtc__state_park(&task->state)) {
        xtc__runq_push(loop, task);
    }
}

XTC_NOINLINE static void leave_commit_slowly(struct xtc_loop *loop, struct xtc__task *task,
                                             enum xtc__leaving how) {
    if (how >= XTC__LEAVE_HIBERNATE && task->fiber != NULL) {
        xtc__switch_release_stack(task);
    }
    if (how == XTC__LEAVE_EXIT) {
        task->fiber_class->finish(task);
    } else if (XTC_UNLIKELY(how == XTC__LEAVE_MOVE)) {
        XTC_POKE(&task->migratable, false);
        XTC_STORE(&task->loop, loop->leaving_to, RELAXED);
        xtc__runq_post(loop->leaving_to, task);
    } else {
        leave_commit_wait(loop, task, how);
    }
}

XTC_NOINLINE void xtc__leave_commit(struct xtc_loop *loop) {
    struct xtc__task *task = loop->leaving;
    enum xtc__leaving how = (enum xtc__leaving)loop->leaving_how;

    loop->leaving = NULL;
    if (how == XTC__LEAVE_EXIT && task->fiber == NULL) {
        task->fiber_class->finish(task);
    } else if (how <= XTC__LEAVE_PARK) {
        leave_commit_wait(loop, task, how);
    } else {
        leave_commit_slowly(loop, task, how);
    }
}

struct xtc__task *xtc__dispatch_fibers(struct xtc_loop *loop) {
    for (;;) {
        struct xtc__task *task;

        loop->turns_left--;
        dispatch_search(loop, NULL, XTC__VERDICT_DONE, &loop->switching.scheduler_sp);
        xtc__arrive(loop);
        task = XTC_LOAD(&loop->current, RELAXED);
        if (task == NULL || task->kind == XTC__TASK_STACKLESS) {
            return task;
        }
        xtc__fiber_abandon(loop, task);
    }
}
