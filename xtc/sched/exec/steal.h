/*
 * Work stealing, in two steps. A thief first *marks* where the queues of some peers end. A little
 * later, it steals only from a peer that has not yet worked through to its mark. So a task that its
 * own loop is about to run stays where its data is cached.
 */
#ifndef XTC_SCHED_EXEC_STEAL_H
#define XTC_SCHED_EXEC_STEAL_H

#include "xtc/sched/peers.h"

enum { XTC__STEAL_MARKS_MAX = XTC_CAPACITY(16, 2) };

struct xtc__steal_marks {
    int count;
    struct {
        struct xtc_loop *victim;
        uint64_t end; /* what its steal queue's `head` will be once the marked tasks are taken */
    } peers[XTC__STEAL_MARKS_MAX];
};

/* Marks the peers that have stealable tasks queued. Returns true if there are any. */
bool xtc__steal_mark(struct xtc_loop *thief, struct xtc__steal_marks *marks);

/* The same, but only for the tasks that a peer has invited thieves to take (fiber.h). */
bool xtc__steal_mark_eagerly(struct xtc_loop *thief, struct xtc__steal_marks *marks);

/*
 * Steals from the first peer that has not reached its mark. Returns true if it moved any tasks to
 * the thief's queue.
 */
bool xtc__steal_stale(struct xtc_loop *thief, const struct xtc__steal_marks *marks);

#endif
