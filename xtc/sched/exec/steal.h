/*
 * Work stealing. A task that its own loop is about to run should stay where its data is cached, so
 * a thief first *marks* where a peer's queue ends, and then watches the front of that queue. If the
 * peer works through to the mark, the thief leaves it alone. Otherwise it steals half of the queue:
 *
 *   after 0.7 us   if the front has stood still, and the peer seems to be computing
 *   after 20 us    in any case
 *
 * A peer does not seem to be computing if it keeps adding tasks, or has lately run one that made
 * many calls in its turn. Such a task is an end of a stream, and on another core it would
 * spend its time in cache misses.
 */
#ifndef XTC_SCHED_EXEC_STEAL_H
#define XTC_SCHED_EXEC_STEAL_H

#include "xtc/sched/peers.h"

XTC_BEGIN_DECLS

enum { XTC__STEAL_MARKS_MAX = XTC_CAPACITY(16, 2), XTC__STEAL_PATIENCE_NS = 20000 };

struct xtc__steal_mark {
    struct xtc_loop *victim;
    uint64_t end;        /* what its steal queue's `head` will be once the marked tasks are taken */
    uint64_t head, tail; /* as the thief last saw them */
    int64_t moved_ns;    /* when it first saw that `head` */
};

/* What a thief remembers while it spins. */
struct xtc__steal_watch {
    int count;
    int64_t marked_ns;
    int64_t next_look_ns;
    int64_t pause_ns; /* between looks; each costs the peer a cache miss, so it grows */
    struct xtc__steal_mark marks[XTC__STEAL_MARKS_MAX];
};

/* Begins a watch. Returns true if any peer has stealable tasks queued. */
bool xtc__steal_begin(struct xtc_loop *thief, struct xtc__steal_watch *watch, int64_t now_ns);

/*
 * Looks at the marked peers, if that is due, and marks anew once none is left. Returns true if it
 * moved any tasks to the thief's queue.
 */
bool xtc__steal_look(struct xtc_loop *thief, struct xtc__steal_watch *watch, int64_t now_ns);

/* Whether the watch has a mark from before `before_ns`, whose outcome is still open. */
static inline bool xtc__steal_is_open(const struct xtc__steal_watch *watch, int64_t before_ns) {
    return watch->count != 0 && watch->marked_ns < before_ns;
}

XTC_END_DECLS

#endif
