/*
 * Lanes: a loop's run time shared by weight.
 *
 * Tasks are queued as ever. A loop that has lanes sorts its pinned queue into them as it picks, so
 * a loop that has none pays nothing. Each lane has a virtual time, which grows with the time that
 * its tasks run, divided by its shares, and the ready lane that is furthest behind goes next. A
 * lane that was idle starts level with the others, so it cannot save up.
 */
#ifndef XTC_SCHED_PREEMPT_LANES_H
#define XTC_SCHED_PREEMPT_LANES_H

#include "xtc/sched/runq.h"

XTC_BEGIN_DECLS

/* Unmarked fields are the loop's own thread's. */
struct xtc_exec_class {
    struct xtc__fifo tasks;
    uint64_t virtual_time; /* it wraps, so only differences count */
    bool has_joined;       /* it has been brought level with the others, however far they had got */
    int64_t ready_since_ns; /* or -1 */
    /* Fixed before `n_lanes` counts the lane. */
    int64_t latency_ns;
    int shares;
};

/* It stays with its loop through every reuse, so a stale class is safe to look at. */
struct xtc__lanes {
    struct xtc__picker picker;
    int n_lanes;    /* atomic, changed under the roster lock; 0, or with the default lane */
    uint64_t level; /* the virtual time of the lane that was furthest behind at the last pick */
    struct xtc_exec_class *running;
    int64_t running_since_ns;
    struct xtc_exec_class lanes[1 + XTC_EXEC_CLASSES_MAX]; /* by xtc__task.lane + 1 */
};

/* For the loop's own thread, when a batch is over: charges the turn that ended it. */
void xtc__lanes_settle(struct xtc_loop *loop);

/* Forgets the lanes of a loop that has no task. */
void xtc__lanes_reset(struct xtc_loop *loop);

/* For the task itself, or its spawner. `cls` may be NULL. An error is that of `call`. */
int xtc__lanes_join(const char *call, struct xtc__task *task, bool migratable,
                    xtc_exec_class_t cls);

XTC_END_DECLS

#endif
