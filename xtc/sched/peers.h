/*
 * What the loops of an executor share, and what any thread may tell them. A standalone loop is an
 * executor of one. What a loop does in response is in xtc/sched/exec.
 *
 * The sleep handshake. A loop sets `sleeping` and then checks for work. A producer publishes work
 * and then reads `sleeping`. All four steps are sequentially consistent (for timers, the wheel's
 * lock orders them), so at least one side sees the other. Whoever clears `sleeping` makes the one
 * system call that wakes the loop: on its futex, or on its poller if it has I/O pending.
 *
 *   the producer writes                   and the loop reads it in
 *   `inbox`, in xtc__runq_post()          runq_has_pinned()
 *   `backlog.count`, in backlog_push()    xtc__runq_n_stealable()
 *   `ending` and `n_keep_alives`          idle_is_needed()
 *   the wheel, under its lock             xtc__timers_earliest()
 *
 * Surplus. Waking a peer for every migratable task would cost far more than the task, and most are
 * run by their own loop within nanoseconds. So a loop only announces, once in each busy period,
 * that it `has_surplus`. While any loop has, one sleeping loop is the *searcher*: it wakes now and
 * then to steal what has been left waiting. An announcement and a loop that falls asleep, or stops
 * searching, find each other by the same handshake over `n_with_surplus`, `sleeping` and
 * `has_searcher`.
 *
 * Rescue. A loop is *rescuable* while it is awake and may have timers or I/O of migratable tasks.
 * Its peers then serve those if one long turn holds it up (xtc/sched/exec/rescue.h).
 */
#ifndef XTC_SCHED_PEERS_H
#define XTC_SCHED_PEERS_H

#include "xtc/sched/loop.h"

XTC_BEGIN_DECLS

enum xtc__exec_status {
    XTC__EXEC_FINISHED,
    XTC__EXEC_READY,
    XTC__EXEC_RUNNING,
    XTC__EXEC_FINISHING,
    XTC__EXEC_INHERITED, /* through fork(), and so unusable */
};

/* Bits of xtc_exec.ending. */
enum { XTC__END_STOPPED = 1, XTC__END_NO_WORK = 2 };

/* Every loop reads the first cache line all the time, so what changes often has lines of its own.
 */
struct xtc_exec {
    struct xtc__list registry; /* protected by the registry's lock */
    int n_loops;               /* set at creation and never changed, as is `loops` */
    struct xtc_loop *loops;

    /* The rest is atomic. */
    int status;
    unsigned ending;        /* why the loops should return from their run */
    bool uses_rescue;       /* some loop has been rescuable */
    int64_t unrun_since_ns; /* see stranded.c */

    XTC_CACHE_ALIGNED int n_keep_alives; /* task lists and timer wheels that keep a run going */
    unsigned n_placed;                   /* spawns from outside, which go to the loops in turn */

    XTC_CACHE_ALIGNED int
        n_with_surplus; /* never below the number of loops that have announced one */
    bool has_searcher;  /* a sleeping loop is looking for tasks to steal */
    int n_standing_by;  /* sleeping loops that wake now and then to rescue */
};

/*
 * A task list or a timer wheel adds a keep-alive when it gets its first work that keeps a run
 * going, and drops it when the last such work ends. New work is counted before whoever made it
 * stops being counted, so the count reaches 0 only when nothing is left.
 */
void xtc__exec_add_keep_alive(struct xtc_exec *exec);
void xtc__exec_drop_keep_alive(struct xtc_exec *exec);

/* Tells every loop to return, for one of the XTC__END_ reasons. */
void xtc__exec_end(struct xtc_exec *exec, unsigned why);

/* Sets the last error of `call` to say why `exec` cannot be used now. Returns XTC_E_INVAL. */
int xtc__exec_fail_closed(const char *call, const struct xtc_exec *exec);

/* Call it after giving the loop something to do. True if it was asleep, and this call woke it. */
bool xtc__loop_wake(struct xtc_loop *loop);

/* Wakes one other loop of the same executor, if any is asleep. */
void xtc__loop_wake_peer(struct xtc_loop *loop);

/* Says that the loop may be too busy for its stealable tasks. False if that was known already. */
bool xtc__loop_announce_surplus(struct xtc_loop *loop);

/* Wakes a peer of `busy` to be the searcher, if one is needed and there is none. */
void xtc__loop_find_searcher(struct xtc_loop *busy);

void xtc__loop_mark_rescuable_slowly(struct xtc_loop *loop);

/*
 * Call it after adding a wait that a peer may serve. A caller that is not the loop's own thread
 * must then also wake the loop.
 */
static inline void xtc__loop_mark_rescuable(struct xtc_loop *loop) {
    if (XTC_UNLIKELY(XTC_LOAD(&loop->rescuable_until_ns, SEQ_CST) != XTC_NEVER)) {
        xtc__loop_mark_rescuable_slowly(loop);
    }
}

XTC_END_DECLS

#endif
