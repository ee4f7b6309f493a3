/*
 * A loop's run queues.
 *
 *   pinned      a FIFO that needs no atomics. Other threads add to it through `inbox`.
 *   stealable   migratable tasks, which peers may steal. Tasks that other threads post, and those
 *               that do not fit, wait in `backlog`.
 *   branches    the deep parts of a recursion, which wait until there is time (branches.h).
 *
 * Pinned and migratable tasks take turns, so neither kind starves the other.
 *
 * There is deliberately no "run next" place for a task that has just been woken. It would make a
 * parent resume after each child that reports to it, whereas a plain queue runs all the children on
 * one stack and then the parent once. With such a place, spawning measured 1.6 times as slow, and
 * message passing no faster.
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

/* Queues a task and wakes the loop. It is for any thread except the loop's own. */
void xtc__runq_post(struct xtc_loop *loop, struct xtc__task *task);

/* Takes up to `max` tasks from the backlog, and returns how many. Any thread may call it. */
size_t xtc__runq_take_backlog(struct xtc_loop *loop, struct xtc__task **out, size_t max);

/* ---- Only the loop's own thread may call the functions below. ---- */

void xtc__runq_push_stealable(struct xtc_loop *loop, struct xtc__task *task);
struct xtc__task *xtc__runq_pop(struct xtc_loop *loop);
bool xtc__runq_is_empty(const struct xtc_loop *loop);
size_t xtc__runq_n_stealable(const struct xtc_loop *loop);

/* Whether another thread has queued a task. It is only a hint, for a loop that spins. */
static inline bool xtc__runq_has_posts(const struct xtc_loop *loop) {
    return XTC_LOAD(&loop->inbox, RELAXED) != NULL || XTC_LOAD(&loop->backlog.count, RELAXED) != 0;
}

/* Takes a task from the steal queue or from `pinned`, preferring each in turn. */
struct xtc__task *xtc__runq_pop_either(struct xtc_loop *loop, struct xtc__fifo *pinned);

/*
 * Returns the loop's picker, or NULL. The acquire pairs with the store that publishes the picker
 * once it is set up.
 */
static inline struct xtc__picker *xtc__runq_picker(const struct xtc_loop *loop) {
    return XTC_LOAD(&loop->picker, ACQUIRE);
}

/*
 * Announces a surplus if there are stealable tasks, unless there is just one and it is about to
 * run.
 */
void xtc__runq_announce_if_surplus(struct xtc_loop *loop);

static inline void xtc__runq_push(struct xtc_loop *loop, struct xtc__task *task) {
    XTC_ASSERT(loop == XTC_THREAD(loop));
    if (XTC_UNLIKELY(task->migratable)) {
        xtc__runq_push_stealable(loop, task);
    } else {
        xtc__fifo_push(&loop->pinned, task);
    }
}

/*
 * The fast path of a pick: takes a pinned task if that needs no function call. NULL does not mean
 * that the queues are empty, so the caller must then try xtc__runq_pop().
 */
static inline struct xtc__task *xtc__runq_pop_quickly(struct xtc_loop *loop) {
    if (XTC_UNLIKELY(XTC__ATOMIC(xtc__loop_has_slow_path(loop, XTC__SLOW_ON_PICK)) ||
                     XTC_LOAD(&loop->inbox, RELAXED) != NULL)) {
        return NULL;
    }
    return xtc__fifo_pop(&loop->pinned);
}

XTC_END_DECLS

#endif
