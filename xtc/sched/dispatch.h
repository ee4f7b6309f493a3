/*
 * Passing a loop from one task to the next.
 *
 * A fiber that stops running picks its successor and switches straight to it. The scheduler's own
 * stack is for stackless tasks, timers and idling.
 *
 * A pinned fiber parks or queues itself before it switches, since only this thread can resume it.
 * A migratable one must not, or another thread could resume a stack that is still in use; nor can a
 * fiber free its own stack. Those leave a note in the loop, and whoever arrives next acts on it.
 */
#ifndef XTC_SCHED_DISPATCH_H
#define XTC_SCHED_DISPATCH_H

#include "probes/codes.h"
#include "xtc/sched/runq.h"

XTC_BEGIN_DECLS

/* How many calls that might have waited, but did not, a fiber makes before it gives way. */
enum { XTC__TURN_BUDGET = XTC_CAPACITY(1024, 3) };

/* What the fiber in xtc_loop.leaving asks for. With the last two it gives up its stack. */
enum xtc__leaving { XTC__LEAVE_YIELD, XTC__LEAVE_PARK, XTC__LEAVE_HIBERNATE, XTC__LEAVE_EXIT };

static inline void xtc__leave_note(struct xtc_loop *loop, struct xtc__task *task,
                                   enum xtc__leaving how) {
    XTC_ASSERT(loop->leaving == NULL && task == loop->current);
    loop->leaving = task;
    loop->leaving_how = (uint8_t)how;
}

/* Acts on that note. */
void xtc__leave_commit(struct xtc_loop *loop);

/* The first thing that a fiber or the scheduler does after a switch. */
static inline void xtc__arrive(struct xtc_loop *loop) {
    if (XTC_UNLIKELY(loop->leaving != NULL)) {
        xtc__leave_commit(loop);
    }
}

/*
 * Ends the turn of `done` and switches from `from`, its saved stack pointer, to the next task.
 * It may return on another thread. With a NULL `from` it only ends the turn.
 */
void xtc__dispatch(struct xtc_loop *loop, struct xtc__task *done, enum xtc__verdict verdict,
                   void **from);

/*
 * From the scheduler's stack: runs fibers until the batch is over, or the turn has come to a
 * stackless task, which it returns.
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

/* The halves of xtc__fiber_park(). The first unlocks the state word to `state`. */
void xtc__fiber_depart(struct xtc_loop *loop, struct xtc__task *task, uint64_t state);
void xtc__fiber_resume(struct xtc__task *task);

/* Marks the running fiber as about to park, for the probes and for inspection. */
static inline void xtc__fiber_set_wait(struct xtc__task *task, const struct xtc__wait_desc *wait,
                                       enum xtc__why reason) {
    task->wait = wait;
    XTC_STORE(&task->park_reason, (uint8_t)reason, RELAXED);
}

/* Parks a labelled fiber that holds its own state word; `state` has no NOTIFIED. */
static inline void xtc__fiber_park(struct xtc__task *task, uint64_t state) {
    struct xtc_loop *loop = XTC_LOAD(&task->loop, RELAXED);

    if (XTC_UNLIKELY(task->migratable)) {
        xtc__leave_note(loop, task, XTC__LEAVE_PARK);
    } else {
        state = xtc__state_parked(state);
    }
    xtc__fiber_depart(loop, task, state);
    xtc__fiber_resume(task);
}

/* The same, but it gives up its stack and starts afresh when woken: at once, with NOTIFIED. */
XTC_NORETURN void xtc__fiber_hibernate(struct xtc__task *task, uint64_t state);

XTC_END_DECLS

#endif
