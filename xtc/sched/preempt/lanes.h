/*
 * Lanes share out a loop's run time by weight. The public calls name a lane a class.
 *
 * Tasks are queued in the usual way. A loop that has lanes sorts its pinned queue into them when it
 * picks a task, so a loop that has none pays nothing. Each lane has a *virtual time*, which grows
 * by the time that its tasks run, divided by its shares. The ready lane with the lowest virtual
 * time goes next. A lane that has been idle is brought level with the others, so it cannot save up
 * run time.
 */
#ifndef XTC_SCHED_PREEMPT_LANES_H
#define XTC_SCHED_PREEMPT_LANES_H

#include "xtc/sched/runq.h"

XTC_BEGIN_DECLS

/* One lane. A field with no note belongs to the loop's own thread. */
struct xtc_exec_class {
    struct xtc__fifo tasks;
    uint64_t virtual_time;  /* it wraps, so only differences count */
    bool has_joined;        /* its first virtual time has been set, to the loop's `level` */
    int64_t ready_since_ns; /* since when it has been waiting for a turn, or -1 */
    /* `latency_ns` and `shares` are set before `n_lanes` counts the lane, and never changed. */
    int64_t latency_ns;
    int shares;
};

/*
 * A loop's lanes. They stay with the loop through every reuse, so a stale class handle still points
 * to valid memory.
 */
struct xtc__lanes {
    struct xtc__picker picker;
    /*
     * `n_lanes` is 0, or counts the default lane as well. It is atomic, and is changed under the
     * loop's `owned.lock`.
     */
    int n_lanes;
    uint64_t level; /* the virtual time of the lane that was furthest behind at the last pick */
    struct xtc_exec_class *running;
    int64_t running_since_ns;
    struct xtc_exec_class lanes[1 + XTC_EXEC_CLASSES_MAX]; /* indexed by xtc__task.lane + 1 */
};

/* Charges the last turn of a batch to its lane. The loop's own thread calls it. */
void xtc__lanes_end_batch(struct xtc_loop *loop);

/* Forgets the lanes of a loop that has no task. */
void xtc__lanes_reset(struct xtc_loop *loop);

/*
 * Puts a task in the lane `cls`, or in the default lane if that is NULL. Only the task itself or
 * its spawner may call it. A failure sets the last error of `call`.
 */
int xtc__lanes_join(const char *call, struct xtc__task *task, bool migratable,
                    xtc_exec_class_t cls);

XTC_END_DECLS

#endif
