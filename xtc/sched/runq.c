#include "xtc/sched/runq.h"

#include "platforms/cpu/cpu.h"
#include "xtc/sched/branches.h"
#include "xtc/sched/peers.h"

static void backlog_push(struct xtc_loop *loop, struct xtc__task *task) {
    xtc__spin_lock(&loop->backlog.lock, XTC__RANK_BACKLOG);
    xtc__fifo_push(&loop->backlog.tasks, task);
    (void)XTC_FETCH_ADD(&loop->backlog.count, 1, SEQ_CST); /* for the sleep handshake */
    xtc__spin_unlock(&loop->backlog.lock, XTC__RANK_BACKLOG);
}

size_t xtc__runq_take_backlog(struct xtc_loop *loop, struct xtc__task **out, size_t max) {
    size_t count = 0;

    xtc__spin_lock(&loop->backlog.lock, XTC__RANK_BACKLOG);
    while (count < max && loop->backlog.tasks.first != NULL) {
        out[count++] = xtc__fifo_pop(&loop->backlog.tasks);
    }
    (void)XTC_FETCH_SUB(&loop->backlog.count, count, RELAXED);
    xtc__spin_unlock(&loop->backlog.lock, XTC__RANK_BACKLOG);
    return count;
}

void xtc__runq_post(struct xtc_loop *loop, struct xtc__task *task) {
    if (task->migratable) {
        backlog_push(loop, task);
        /*
         * If the loop is awake it may stay busy for long, so announce a surplus. It may have fallen
         * asleep since the first wake, so wake it again; a sleeping loop must not be left with a
         * surplus announced.
         */
        if (!xtc__loop_wake(loop) && xtc__loop_announce_surplus(loop)) {
            (void)xtc__loop_wake(loop);
        }
    } else {
        struct xtc__task *latest = XTC_LOAD(&loop->inbox, RELAXED);

        do {
            task->next = latest;
        } while (!XTC_CAS(&loop->inbox, &latest, task, SEQ_CST)); /* for the sleep handshake */
        (void)xtc__loop_wake(loop);
    }
}

void xtc__runq_push_stealable(struct xtc_loop *loop, struct xtc__task *task) {
    XTC_ASSERT(loop->has_peers && task->migratable);
    /* Tasks in the backlog were queued first, so while it has any, new ones must join it too. */
    if (XTC_UNLIKELY(XTC_LOAD(&loop->backlog.count, RELAXED) != 0 ||
                     xtc__buggify("xtc.full_ring") ||
                     !xtc__steal_queue_push(&loop->stealable, task))) {
        backlog_push(loop, task);
    }
    if (XTC_UNLIKELY(!XTC_LOAD(&loop->has_surplus, RELAXED)) &&
        XTC_LOAD(&loop->current, RELAXED) != NULL) {
        (void)xtc__loop_announce_surplus(loop);
    }
}

static void runq_drain_inbox(struct xtc_loop *loop) {
    struct xtc__task *last = XTC_SWAP(&loop->inbox, NULL, ACQUIRE);
    struct xtc__task *first = NULL;

    for (struct xtc__task *task = last, *earlier; task != NULL; task = earlier) {
        xtc__cpu_prefetch_to_write(task);
        xtc__cpu_prefetch_to_write(&task->state);
        xtc__cpu_prefetch_to_write((const char *)&task->state + XTC_CACHE_LINE);
        earlier = task->next;
        task->next = first;
        first = task;
    }
    *(loop->pinned.first != NULL ? &loop->pinned.last->next : &loop->pinned.first) = first;
    loop->pinned.last = last;
}

/*
 * Refills the empty steal queue from the backlog, and takes a task. It moves the whole backlog if
 * that fits; otherwise new tasks would keep joining the backlog, and a busy loop would never go
 * back to using the steal queue alone. From a longer backlog it moves only a few tasks, since each
 * is a cache miss under the lock.
 */
XTC_NOINLINE static struct xtc__task *runq_refill(struct xtc_loop *loop) {
    size_t count;

    xtc__spin_lock(&loop->backlog.lock, XTC__RANK_BACKLOG);
    count = XTC_LOAD(&loop->backlog.count, RELAXED);
    count = count <= XTC__STEAL_QUEUE_SLOTS ? count : XTC_CAPACITY(16, 2);
    for (size_t i = 0; i < count; i++) {
        (void)xtc__steal_queue_push(&loop->stealable, xtc__fifo_pop(&loop->backlog.tasks));
    }
    (void)XTC_FETCH_SUB(&loop->backlog.count, count, RELAXED);
    xtc__spin_unlock(&loop->backlog.lock, XTC__RANK_BACKLOG);
    if (count > 1) {
        (void)xtc__loop_announce_surplus(loop);
    }
    return xtc__steal_queue_pop(&loop->stealable);
}

struct xtc__task *xtc__runq_pop_either(struct xtc_loop *loop, struct xtc__fifo *pinned) {
    struct xtc__task *task = NULL;

    loop->stealable_turn = !loop->stealable_turn;
    if (loop->stealable_turn || pinned->first == NULL) {
        task = xtc__steal_queue_pop(&loop->stealable);
        if (task == NULL && XTC_UNLIKELY(XTC_LOAD(&loop->backlog.count, RELAXED) != 0)) {
            task = runq_refill(loop);
        }
    }
    return task != NULL ? task : xtc__fifo_pop(pinned);
}

static inline struct xtc__task *runq_pop_queued(struct xtc_loop *loop) {
    const struct xtc__picker *picker = xtc__runq_picker(loop);

    return XTC_UNLIKELY(picker != NULL) ? picker->pop(loop)
                                        : xtc__runq_pop_either(loop, &loop->pinned);
}

XTC_NOINLINE static struct xtc__task *runq_pop_slowly(struct xtc_loop *loop) {
    struct xtc__task *task;

    if (XTC_LOAD(&loop->inbox, RELAXED) != NULL) {
        runq_drain_inbox(loop);
    }
    task = runq_pop_queued(loop);
    if (task == NULL && loop->may_have_branches) {
        xtc__branches_release_family(loop);
        task = runq_pop_queued(loop);
    }
    return task;
}

struct xtc__task *xtc__runq_pop(struct xtc_loop *loop) {
    return XTC_UNLIKELY(XTC_LOAD(&loop->inbox, RELAXED) != NULL || loop->may_have_branches)
               ? runq_pop_slowly(loop)
               : runq_pop_queued(loop);
}

/* The loads are sequentially consistent for the sleep handshake. */
static bool runq_has_pinned(const struct xtc_loop *loop) {
    const struct xtc__picker *picker = xtc__runq_picker(loop);

    return loop->pinned.first != NULL || XTC_LOAD(&loop->inbox, SEQ_CST) != NULL ||
           (picker != NULL && picker->n_queued != 0);
}

size_t xtc__runq_n_stealable(const struct xtc_loop *loop) {
    return xtc__steal_queue_count(&loop->stealable) + XTC_LOAD(&loop->backlog.count, SEQ_CST);
}

bool xtc__runq_is_empty(const struct xtc_loop *loop) {
    return !runq_has_pinned(loop) && xtc__runq_n_stealable(loop) == 0 && !loop->may_have_branches;
}

void xtc__runq_announce_if_surplus(struct xtc_loop *loop) {
    size_t n_stealable = loop->has_peers ? xtc__runq_n_stealable(loop) : 0;

    if (n_stealable > 1 || (n_stealable == 1 && runq_has_pinned(loop))) {
        (void)xtc__loop_announce_surplus(loop);
    }
}
