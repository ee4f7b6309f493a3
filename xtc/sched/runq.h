/*
 * A loop's run queues.
 *
 *   pinned     a FIFO with no atomics, fed from other threads through `inbox`
 *   ring       migratable tasks, which peers may steal, fed and relieved through `backlog`
 *
 * Pinned and migratable tasks take turns, so neither kind starves the other.
 *
 * There is no slot that lets a woken task run next. It would make a parent resume after each child
 * that reports to it, where a queue runs the children on one stack and the parent once: spawning
 * measured 1.6 times as slow with the slot, and message passing no faster.
 */
#ifndef XTC_SCHED_RUNQ_H
#define XTC_SCHED_RUNQ_H

#include "xtc/sched/loop.h"
#include "xtc/sched/task.h"

XTC_BEGIN_DECLS

static inline void xtc__fifo_push(struct xtc__fifo *fifo, struct xtc__task *task) {
    task->next = NULL;
    *(fifo->first != NULL ? &fifo->last->next : &fifo->first) = task;
    fifo->last = task;
}

static inline struct xtc__task *xtc__fifo_pop(struct xtc__fifo *fifo) {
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
struct xtc__task *xtc__runq_pop(struct xtc_loop *loop);
bool xtc__runq_is_empty(const struct xtc_loop *loop);
size_t xtc__runq_n_stealable(const struct xtc_loop *loop);

/* A stealable task or one from `pinned`, by turns. */
struct xtc__task *xtc__runq_pop_either(struct xtc_loop *loop, struct xtc__fifo *pinned);

/* The loop's picker, or NULL. Acquire: pairs with the store that follows the picker's set-up. */
static inline struct xtc__picker *xtc__runq_picker(const struct xtc_loop *loop) {
    return XTC_LOAD(&loop->picker, ACQUIRE);
}

/* Offers stealable tasks to the peers, unless there is just one and it is about to run. */
void xtc__runq_announce_if_surplus(struct xtc_loop *loop);

static inline void xtc__runq_push(struct xtc_loop *loop, struct xtc__task *task) {
    XTC_ASSERT(loop == XTC_THREAD(loop));
    if (XTC_UNLIKELY(task->migratable)) {
        xtc__runq_push_stealable(loop, task);
    } else {
        xtc__fifo_push(&loop->pinned, task);
    }
}

/* A pinned task, if finding one takes no call. After a NULL, xtc__runq_pop() has the last word. */
static inline struct xtc__task *xtc__runq_pop_quickly(struct xtc_loop *loop) {
    if (XTC_UNLIKELY(XTC__ATOMIC(xtc__loop_has_slow_path(loop, XTC__SLOW_ON_PICK)) ||
                     XTC_LOAD(&loop->inbox, RELAXED) != NULL)) {
        return NULL;
    }
    return xtc__fifo_pop(&loop->pinned);
}

XTC_END_DECLS

#endif
