/*
 * Loops and executors. A standalone loop is an executor of one, so there is one scheduler.
 *
 * Their memory is never freed, only reused for an executor of the same shape. A waker or a stop
 * that is still ringing when the executor finishes therefore touches nothing worse than a doorbell.
 */
#ifndef XTC_SCHED_LOOP_H
#define XTC_SCHED_LOOP_H

#include <pthread.h>
#include <xtc_exec.h>
#include <xtc_inspect.h>

#include "platforms/cxx_exceptions.h"
#include "platforms/list.h"
#include "platforms/plugins.h"
#include "platforms/poller.h"
#include "platforms/sanitizer.h"
#include "xtc/base/mutex.h"
#include "xtc/base/seam.h"
#include "xtc/sched/ring.h"
#include "xtc/sched/timer.h"

XTC_BEGIN_DECLS

/* Linked through xtc__task.next. `last` means nothing while `first` is NULL. */
struct xtc__fifo {
    struct xtc__task *first, *last;
};

/* The tasks that were spawned on a loop, wherever they run now. */
struct xtc__roster {
    xtc__spinlock_t lock; /* over the rest; inspection holds it to stop births and deaths */
    bool open;
    int n_alive;
    int n_procs;
    int n_holding; /* live tasks that are not daemons */
    struct xtc__list tasks;
};

/* Stealable tasks that other threads posted, or that did not fit the ring. */
struct xtc__backlog {
    xtc__spinlock_t lock; /* over the rest */
    size_t count;         /* also atomic */
    struct xtc__fifo tasks;
};

/* See polling.h. */
struct xtc__polling {
    struct xtc__poller *poller; /* fixed while a ring is owed */
    int64_t next_look_ns;
    bool has_one_thread; /* until the poller closes */
    bool is_shared;      /* atomic, and set at most once in a use: `lock` is over the poller */
    uint8_t activity;    /* atomic: XTC__POLLING_ bits, as the poller's last user left it */
    xtc__mutex_t lock;
    uint32_t n_visitors; /* atomic: other threads that are waiting for the lock */
    uint32_t n_rings_owed;
    uint32_t n_rings_made;                /* atomic */
    const struct xtc__poller_ops *forced; /* fixed for this use of the loop */
    const struct xtc__poller_ops *chosen; /* atomic, as are the rest; NULL until one has opened */
    int rank;                             /* of the best backend that has not been refused */
    int refused_errno;                    /* why the very best was, if it was */
    const char *refused_what;
};

/* See observe.h. */
struct xtc__observed {
    struct xtc__journal *journal; /* made at the first event, and kept through every reuse */
    /* Atomic: twice its busy time. While it is busy, less twice the clock, and plus 1. */
    uint64_t busy_word;
    uint32_t wakes_to_skip; /* atomic */
    uint64_t woken_id;      /* atomic: the task whose delay is being timed, or 0 */
    int64_t woken_ns;
    int64_t delay_sum_ns; /* atomic, as are the counts */
    uint64_t delay_counts[XTC_DELAY_BUCKETS];
    /* The watcher's, under the registry's lock: the turn that it last found, and for how long. */
    uint64_t seen_id, seen_turn;
    int64_t seen_ns;
    uint64_t recent_turns; /* the watcher's too: about the last second's, times 1,024 */
};

/* Bits of xtc_loop.detours: why its picks and wakes cannot take the shortest way. */
enum {
    XTC__DETOUR_SHARED = 0x01, /* it has peers or lanes */
    XTC__DETOUR_SIMULATED = 0x02,
    XTC__DETOUR_RECORDED = 0x04,
    XTC__DETOUR_WAKE_WANTED = 0x08,
    XTC__DETOUR_TURN_AWAITED = 0x10,

    XTC__DETOURS_OF_WAKE = XTC__DETOUR_RECORDED | XTC__DETOUR_WAKE_WANTED,
    XTC__DETOURS_OF_SEARCH =
        XTC__DETOUR_SIMULATED | XTC__DETOUR_RECORDED | XTC__DETOUR_TURN_AWAITED,
    XTC__DETOURS_OF_PICK = XTC__DETOUR_SHARED | XTC__DETOURS_OF_SEARCH,
};

/* xtc_loop.sleeping. */
enum { XTC__AWAKE, XTC__SLEEP_ON_FUTEX, XTC__SLEEP_ON_POLLER };

/* Unmarked fields belong to the thread that is running the loop. */
struct xtc_loop {
    struct xtc__task *current; /* atomic, for inspection; NULL in the scheduler's own work */
    struct xtc__fifo pinned;
    struct xtc__task *leaving; /* a note for whoever arrives next; see dispatch.h */
    uint8_t leaving_how;
    bool stealable_turn;
    int turns_left; /* until timers and stops are next looked at */
    int batch_turns;
    uint64_t tasks_run; /* atomic, as is the next */
    int64_t batch_ns;   /* when the latest batch began */

    const void *const *cxx_flag; /* see switch.h, as for the next */
    struct xtc__cxx_exceptions *exceptions;
    void *scheduler_sp;
    uint64_t steals; /* atomic */
    uint64_t random_state;
    int64_t watch_ns;       /* how long it sleeps between looks at busy peers */
    int64_t full_batch_ns;  /* when the last batch began, if that used all its turns; else -1 */
    int64_t next_rescue_ns; /* when it may next look for peers that are held */
    bool spin_pays;         /* the last wait was short and was ended by another thread */
    struct xtc__san_stack san;
    struct xtc__runner *runner;         /* for whoever runs the executor; see runner.h */
    const struct xtc__seam *outer_seam; /* its thread's, from before the run */

    /* For preempt.c. A turn is known by its value of `tasks_run`. */
    int64_t budget_ns; /* atomic */
    int64_t budget_start_ns;
    uint64_t budget_turn; /* the one that began then */
    uint64_t ticked_turn; /* atomic: the last that a tick asked to give way */
    bool idling;          /* atomic: it has nothing to run, so a tick stops its timer */

    struct xtc__polling polling;
    struct xtc__observed observed;
    struct xtc__plugins plugins; /* those in which no C++ runtime was found */
    int thread_id;               /* atomic: the kernel's, while a thread is running it; else 0 */

    /* Hardly ever written, so that other threads can keep this line cached. */
    XTC_CACHE_ALIGNED struct xtc_exec *exec;
    const struct xtc__seam *seam; /* set before the first run */
    int index;                    /* in the executor, or -1 for a standalone loop */
    int number;                   /* among all the loops that the program has made */
    bool has_peers;
    bool is_simulated;        /* set with `seam` */
    bool has_lanes;           /* atomic; set at most once in a use */
    uint8_t detours;          /* atomic */
    struct xtc__lanes *lanes; /* set before `has_lanes` */

    XTC_CACHE_ALIGNED struct xtc__task *inbox; /* atomic: pinned tasks posted, the latest first */
    uint32_t sleeping;                         /* atomic; see idle.c, as for the next */
    bool offering;                             /* atomic */
    int64_t exposed_until_ns;                  /* atomic; see rescue.h */
    struct xtc__backlog backlog;

    XTC_CACHE_ALIGNED struct xtc__roster roster;
    XTC_CACHE_ALIGNED struct xtc__ring ring;
    XTC_CACHE_ALIGNED struct xtc__timers timers;
    XTC_CACHE_ALIGNED struct xtc__timers shared_timers; /* those that any loop may fire */
};

enum xtc__exec_status {
    XTC__EXEC_FINISHED,
    XTC__EXEC_READY,
    XTC__EXEC_RUNNING,
    XTC__EXEC_FINISHING,
    XTC__EXEC_INHERITED, /* through fork() */
};

/* Bits of xtc_exec.ending. */
enum { XTC__END_STOPPED = 1, XTC__END_NO_WORK = 2 };

struct xtc_exec {
    struct xtc__list registry; /* under the registry's lock */
    int status;                /* atomic */
    unsigned ending;           /* atomic: why the loops should return */
    int n_holds;               /* atomic: rosters and wheels that keep a run going */
    int n_offering;            /* atomic; see idle.c, as for the next */
    bool watched;              /* atomic */
    bool was_exposed;          /* atomic; see rescue.h, as for the next */
    int n_standing_by;         /* atomic */
    unsigned n_placed;         /* atomic: spawns from outside, which go round the loops */
    int64_t tick_ns;           /* atomic: the interval of its threads' ticks, or 0 */
    int n_loops;               /* immutable, as is the next */
    struct xtc_loop *loops;
    uint64_t last_thread;   /* for whoever runs it: the serial of the last that ran loop 0 */
    int64_t unrun_since_ns; /* atomic; see stranded.c */
};

/* The task that is running on the calling thread, or NULL. */
XTC_INLINE struct xtc__task *xtc__current(void) {
    return XTC_THREAD(task);
}

XTC_INLINE bool xtc__loop_has_detour(const struct xtc_loop *loop, uint8_t any_of) {
    return XTC_UNLIKELY(XTC_PEEK_BITS(&loop->detours, any_of));
}

/* Any thread. Release: pairs with the trade of observe.c. */
XTC_INLINE void xtc__loop_set_detour(struct xtc_loop *loop, uint8_t detour, bool is_set) {
    if (is_set) {
        (void)__atomic_fetch_or(&loop->detours, detour, __ATOMIC_RELEASE);
    } else {
        (void)__atomic_fetch_and(&loop->detours, (uint8_t)~detour, __ATOMIC_RELEASE);
    }
}

/* The loop's time, for a caller that may be outside its simulation. */
XTC_INLINE int64_t xtc__loop_clock(const struct xtc_loop *loop) {
    return XTC_UNLIKELY(loop->is_simulated) ? loop->seam->virtual_ns : loop->seam->clock_mono();
}

/* The guard, for a caller that has changed a task of `loop` and does not ring it. */
XTC_INLINE void xtc__loop_touched(const struct xtc_loop *loop) {
    if (XTC_UNLIKELY(loop->is_simulated)) {
        (void)xtc__seam_crossed(loop->seam);
    }
}

/*
 * Work takes its hold before whoever made it lets go of theirs, so the count reaches 0 only when
 * nothing is left. Each of these is called once per change between none and some.
 */
void xtc__exec_hold(struct xtc_exec *exec);
void xtc__exec_release(struct xtc_exec *exec);

/* Tells every loop to return, for one of the XTC__END_ reasons. */
void xtc__exec_end(struct xtc_exec *exec, unsigned why);

/* Sets the last error of `call` to why `exec` cannot be used now. Returns XTC_E_INVAL. */
int xtc__exec_fail_closed(const char *call, const struct xtc_exec *exec);

/* After user code returns. A forked child has no loop to go back to, so it exits as a thread would.
 */
XTC_NORETURN void xtc__exit_forked(void);

XTC_INLINE void xtc__exit_if_forked(void) {
    if (XTC_UNLIKELY(XTC_THREAD(loop) == NULL)) {
        xtc__exit_forked();
    }
}

XTC_END_DECLS

#endif
