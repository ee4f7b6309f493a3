/*
 * Passing a loop from one task to the next.
 *
 * A fiber that stops running picks its successor and switches straight to it. The scheduler's own
 * stack is for stackless tasks, timers and idling. Whoever arrives commits what the fiber that left
 * asked for: any sooner, and another thread could resume a stack that is still in use.
 */
#ifndef XTC_SCHED_DISPATCH_H
#define XTC_SCHED_DISPATCH_H

#include "probes/codes.h"
#include "xtc/sched/runq.h"

XTC_BEGIN_DECLS

/* How many calls that might have waited, but did not, a fiber makes before it gives way. */
enum { XTC__TURN_BUDGET = 256 };

/*
 * Ends the turn of `done`, which may be NULL, and begins the next. NULL means that the batch is
 * over. A task that yields with nothing else ready gets the turn again.
 */
struct xtc__task *xtc__dispatch(struct xtc_loop *loop, struct xtc__task *done,
                                enum xtc__verdict verdict);

/* Queues or parks a task whose turn is over and which is not running on any stack. */
XTC_INLINE void xtc__dispatch_commit(struct xtc_loop *loop, struct xtc__task *task,
                                     enum xtc__verdict verdict) {
    if (verdict == XTC__VERDICT_YIELDED || XTC_UNLIKELY(!xtc__state_park(&task->state))) {
        xtc__runq_push(loop, task);
    }
}

/*
 * The running fiber yields, parks or ends. It may return on another thread. With `leave_stack` it
 * never returns: the task is done, or starts afresh when it is next woken.
 */
void xtc__fiber_suspend(struct xtc__task *task, enum xtc__verdict verdict, bool leave_stack);

/* From the scheduler's stack: runs the current task, a fiber, and those that it hands on to. */
void xtc__fiber_enter(struct xtc_loop *loop, struct xtc__task *task);

XTC_END_DECLS

#endif
