/*
 * Passing a loop from one task to the next.
 *
 * A fiber that stops running picks its successor and switches straight to it. The scheduler's own
 * stack is for stackless tasks, timers and idling.
 *
 * A pinned fiber parks or queues itself before it switches, since only this thread can resume it. A
 * migratable one must not, or another thread could resume a stack that is still in use. Nor can a
 * fiber free the stack that it is running on. In those cases the fiber leaves a note in
 * `loop->leaving`, and whatever runs next on the loop carries out the request.
 */
#ifndef XTC_SCHED_DISPATCH_H
#define XTC_SCHED_DISPATCH_H

#include "probes/codes.h"
#include "xtc/sched/branches.h"
#include "xtc/sched/runq.h"

XTC_BEGIN_DECLS

/* How many checkpoints a fiber may pass in one turn before it must yield. */
enum { XTC__TURN_BUDGET = XTC_CAPACITY(1024, 3) };

/* What the fiber in xtc_loop.leaving asks for. HIBERNATE and EXIT also give up its stack. */
enum xtc__leaving {
    XTC__LEAVE_YIELD,
    XTC__LEAVE_PARK,
    XTC__LEAVE_MOVE, /* to be pinned to xtc_loop.leaving_to */
    XTC__LEAVE_HIBERNATE,
    XTC__LEAVE_EXIT,
};

static inline void xtc__leave_note(struct xtc_loop *loop, struct xtc__task *task,
                                   enum xtc__leaving how) {
    XTC_ASSERT(loop->leaving == NULL && task == loop->current);
    loop->leaving = task;
    loop->leaving_how = (uint8_t)how;
}

/* Carries out the request that xtc__leave_note() left, once the fiber has switched away. */
void xtc__leave_commit(struct xtc_loop *loop);

/* The first thing that a fiber or the scheduler does after a switch. */
static inline void xtc__arrive(struct xtc_loop *loop) {
    if (XTC_UNLIKELY(loop->leaving != NULL)) {
        xtc__leave_commit(loop);
    }
}

/*
 * Ends the turn of `done`, saves its stack pointer in `*from`, and switches to the next task. It
 * returns when `done` is resumed, which may be on another thread. If `from` is NULL, it only ends
 * the turn and does not switch.
 */
void xtc__dispatch(struct xtc_loop *loop, struct xtc__task *done, enum xtc__verdict verdict,
                   void **from);

/*
 * Runs fibers, and must be called on the scheduler's stack. Returns NULL when the batch is over or
 * no task is ready. If a stackless task is picked, it returns that task for the caller to run.
 */
struct xtc__task *xtc__dispatch_fibers(struct xtc_loop *loop);

static inline void xtc__fiber_yield(struct xtc__task *task) {
    struct xtc_loop *loop = XTC_LOAD(&task->loop, RELAXED);

    if (XTC_UNLIKELY(task->migratable)) {
        xtc__leave_note(loop, task, XTC__LEAVE_YIELD);
    } else {
        xtc__fifo_push(&loop->pinned, task);
    }
    xtc__dispatch(loop, task, XTC__VERDICT_YIELDED, &task->sp);
    xtc__arrive(XTC_LOAD(&task->loop, RELAXED));
}

/* A yield that user code has asked for, which lets every ready task run. */
static inline void xtc__fiber_yield_to_all(struct xtc__task *task) {
    struct xtc_loop *loop = XTC_PEEK(&task->loop);

    if (XTC_UNLIKELY(loop->may_have_branches)) {
        xtc__branches_release_all(loop);
    }
    xtc__fiber_yield(task);
}

/*
 * The two halves of xtc__fiber_park(). xtc__fiber_depart() unlocks the state word with the value
 * `state` and switches away. xtc__fiber_resume() is called once the fiber runs again.
 */
void xtc__fiber_depart(struct xtc_loop *loop, struct xtc__task *task, uint64_t state);
void xtc__fiber_resume(struct xtc__task *task);

/* Marks the running fiber as about to park, for the probes and for inspection. */
static inline void xtc__fiber_set_wait(struct xtc__task *task, xtc_waits_for_t kind,
                                       uintptr_t object, enum xtc__why reason) {
    task->wait_kind = (uint8_t)kind;
    task->wait_object = object;
    XTC_STORE(&task->park_reason, (uint8_t)reason, RELAXED);
}

/*
 * Parks the running fiber, which has called xtc__fiber_set_wait() and has locked its state word.
 * `state` is the word's value, with NOTIFIED cleared.
 */
static inline void xtc__fiber_park(struct xtc__task *task, uint64_t state) {
    struct xtc_loop *loop = XTC_LOAD(&task->loop, RELAXED);

    XTC_ASSERT((state & XTC__STATE_NOTIFIED) == 0);
    if (XTC_UNLIKELY(task->migratable)) {
        xtc__leave_note(loop, task, XTC__LEAVE_PARK);
    } else {
        state = xtc__state_parked(state);
    }
    xtc__fiber_depart(loop, task, state);
    xtc__fiber_resume(task);
}

/*
 * Parks the running fiber as xtc__fiber_park() does, but gives up its stack. When woken, the fiber
 * starts again on a new stack. If `state` has NOTIFIED, it is queued again at once.
 */
XTC_NORETURN void xtc__fiber_hibernate(struct xtc__task *task, uint64_t state);

XTC_END_DECLS

#endif
