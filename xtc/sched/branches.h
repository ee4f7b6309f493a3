/*
 * Running recursion depth first.
 *
 * A run queue is first in, first out, so a tree of spawns would grow breadth first, until all of it
 * was alive at once. A *branch* is a process that was spawned before its parent first waited, as
 * were that parent and its parent in turn. A loop that owns many tasks, and has no lanes, keeps the
 * branches that it spawns out of its run queue. It *releases* them to that queue, choosing the
 * latest families, and queueing what it chose in the order of spawning:
 *
 *   when it has nothing else to run   one family
 *   after a batch of other work       1,024 branches, once those of the last release have left
 *   when user code yields             all of them, since a yield lets every ready task run
 *
 * Now and then it releases the earliest family instead, so that none starves below a recursion that
 * never ends. Thieves take the earliest branches, which are nearest to the root.
 */
#ifndef XTC_SCHED_BRANCHES_H
#define XTC_SCHED_BRANCHES_H

#include "xtc/sched/loop.h"
#include "xtc/sched/task.h"

XTC_BEGIN_DECLS

enum {
    XTC__BRANCH_DEPTH_MIN = XTC_CAPACITY(3, 1),
    XTC__BRANCH_CROWD = XTC_CAPACITY(256, 4), /* how many owned tasks are many */
};

/*
 * Sets the `branch_depth` of a new process, and returns whether it is a branch. `parent` is the
 * running process, or NULL.
 */
static inline bool xtc__branch_descend(const struct xtc__task *parent, struct xtc__task *child) {
    bool is_fresh = parent != NULL && parent->wait_kind == XTC_WAITS_NOTHING;

    child->wait_kind = XTC_WAITS_NOTHING;
    child->branch_depth = is_fresh ? parent->branch_depth + 1 : 0;
    return child->branch_depth >= XTC__BRANCH_DEPTH_MIN;
}

/* Does what xtc__task_start() does, for a branch of the running process. */
void xtc__branch_start(struct xtc__task *task);

/* Any thread may call this. */
static inline size_t xtc__branches_count(const struct xtc__branches *branches) {
    return XTC_LOAD(&branches->count, RELAXED);
}

static inline bool xtc__branches_exist(const struct xtc_loop *loop) {
    return (xtc__branches_count(&loop->pinned_branches) |
            xtc__branches_count(&loop->stealable_branches)) != 0;
}

/* Call it when a task that may be a branch has left the run queue of `loop`. */
static inline void xtc__branch_note_taken(struct xtc_loop *loop, const struct xtc__task *task) {
    if (XTC_PEEK(&loop->last_released) == task->id) {
        XTC_POKE(&loop->last_released, 0);
    }
}

/* Call it when a process gets its first turn. */
static inline void xtc__branch_note_turn(const struct xtc__task *task) {
    if (XTC_UNLIKELY(task->branch_depth >= XTC__BRANCH_DEPTH_MIN)) {
        xtc__branch_note_taken(task->home, task);
    }
}

/* ---- The three occasions for a release. Only the loop's own thread may call these. ---- */

void xtc__branches_release_family(struct xtc_loop *loop);
void xtc__branches_begin_batch(struct xtc_loop *loop);
void xtc__branches_release_all(struct xtc_loop *loop);

/* ---- For thieves ---- */

/* Takes up to `max` of the earliest migratable branches for a thief, and returns how many. */
size_t xtc__branches_steal(struct xtc_loop *victim, struct xtc__task **out, size_t max);

XTC_END_DECLS

#endif
