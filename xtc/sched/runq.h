/*
 * A loop's run queues.
 *
 *   run_next   one pinned task that the running one just woke, whose message is still in the cache
 *   pinned     a FIFO with no atomics, fed from other threads through `inbox`
 *   ring       migratable tasks, which peers may steal, fed and relieved through `backlog`
 *
 * Pinned and migratable tasks take turns, so neither kind starves the other.
 */
#ifndef XTC_SCHED_RUNQ_H
#define XTC_SCHED_RUNQ_H

#include "xtc/sched/loop.h"
#include "xtc/sched/task.h"

XTC_BEGIN_DECLS

/* Two tasks that wake each other pass the queue at most this many times in a row. */
enum { XTC__RUN_NEXT_STREAK_MAX = 3 };

XTC_INLINE void xtc__fifo_push(struct xtc__fifo *fifo, struct xtc__task *task) {
    task->next = NULL;
    *(fifo->first != NULL ? &fifo->last->next : &fifo->first) = task;
    fifo->last = task;
}

XTC_INLINE struct xtc__task *xtc__fifo_pop(struct xtc__fifo *fifo) {
    struct xtc__task *task = fifo->first;

    if (task != NULL) {
        fifo->first = task->next;
    }
    return task;
}

/* Any thread but the loop's own. */
void xtc__runq_post(struct xtc_loop *loop, struct xtc__task *task);

/* Any thread. Takes up to `max` tasks from the backlog. */
size_t xtc__runq_take_backlog(struct xtc_loop *loop, struct xtc__task **out, size_t max);

/* The rest is for the loop's own thread. */

void xtc__runq_push_stealable(struct xtc_loop *loop, struct xtc__task *task);
struct xtc__task *xtc__runq_pop_slow(struct xtc_loop *loop);
bool xtc__runq_is_empty(const struct xtc_loop *loop);

/* Offers stealable tasks to the peers, unless there is just one and it is about to run. */
void xtc__runq_offer_surplus(struct xtc_loop *loop);

XTC_INLINE void xtc__runq_push(struct xtc_loop *loop, struct xtc__task *task) {
    if (task->migratable) {
        xtc__runq_push_stealable(loop, task);
    } else {
        xtc__fifo_push(&loop->pinned, task);
    }
}

/* Timers wake from the scheduler, with no current task, and so keep their order. */
XTC_INLINE void xtc__runq_push_woken(struct xtc_loop *loop, struct xtc__task *task) {
    if (loop->run_next == NULL && !task->migratable && xtc__current_on(loop) != NULL) {
        loop->run_next = task;
    } else {
        xtc__runq_push(loop, task);
    }
}

XTC_INLINE struct xtc__task *xtc__runq_pop(struct xtc_loop *loop) {
    struct xtc__task *task = loop->run_next;

    if (task != NULL) {
        loop->run_next = NULL;
        if (loop->run_next_streak++ < XTC__RUN_NEXT_STREAK_MAX) {
            return task;
        }
        xtc__fifo_push(&loop->pinned, task);
    }
    loop->run_next_streak = 0;
    if (XTC_UNLIKELY(loop->has_peers || XTC_LOAD(&loop->inbox, RELAXED) != NULL)) {
        return xtc__runq_pop_slow(loop);
    }
    return xtc__fifo_pop(&loop->pinned);
}

XTC_END_DECLS

#endif
