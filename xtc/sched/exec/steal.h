/*
 * Work stealing, in two looks. A thief first notes how far some peers' queues reach. A little later
 * it steals only from one that has not got that far, so a task that its own loop is about to run
 * stays where its data is.
 */
#ifndef XTC_SCHED_EXEC_STEAL_H
#define XTC_SCHED_EXEC_STEAL_H

#include "xtc/sched/peers.h"

XTC_BEGIN_DECLS

enum { XTC__STEAL_MARKS_MAX = XTC_CAPACITY(16, 2) };

struct xtc__steal_marks {
    int count;
    struct {
        struct xtc_loop *victim;
        uint64_t end; /* its ring's `head`, once all that it has queued is taken */
    } peers[XTC__STEAL_MARKS_MAX];
};

/* True if any peer has stealable tasks queued. */
bool xtc__steal_mark(struct xtc_loop *thief, struct xtc__steal_marks *marks);

/* True if it moved any tasks to the thief's queue. */
bool xtc__steal_stale(struct xtc_loop *thief, const struct xtc__steal_marks *marks);

XTC_END_DECLS

#endif
