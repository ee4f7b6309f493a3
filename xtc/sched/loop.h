/*
 * A loop: the run queues, timers and poller that one thread works through.
 *
 * The memory of a loop is never freed. It is reused for a later executor of the same shape. So a
 * thread that is still waking a loop while the loop finishes does no harm.
 */
#ifndef XTC_SCHED_LOOP_H
#define XTC_SCHED_LOOP_H

#include <xtc_exec.h>

#include "platforms/cpu/sanitizer.h"
#include "platforms/list.h"
#include "platforms/poller/poller.h"
#include "platforms/unwind/cxx_exceptions.h"
#include "platforms/unwind/plugins.h"
#include "probes/codes.h"
#include "xtc/base/mutex.h"
#include "xtc/base/seam.h"
#include "xtc/mem/guard_set.h"
#include "xtc/sched/steal_queue.h"
#include "xtc/sched/timer.h"

XTC_BEGIN_DECLS

/* A queue of tasks, linked through xtc__task.next. `last` is stale while `first` is NULL. */
struct xtc__fifo {
    struct xtc__task *first, *last;
};

/* The tasks that were spawned on a loop, wherever they run now (owned.h). */
struct xtc__owned_tasks {
    xtc__spinlock_t lock; /* protects the rest; inspection takes it to pause spawns and exits */
    bool open;            /* whether new tasks are admitted */
    int n_alive;          /* may also be read atomically, without the lock */
    int n_procs;
    int n_keeping_alive; /* live tasks that are not daemons */
    struct xtc__list tasks;
    struct xtc__owned_walk *walks; /* those in progress; usually NULL */
};

/* A walk over a loop's owned tasks that lets go of their lock now and then. The lock protects it.
 */
struct xtc__owned_walk {
    struct xtc__owned_walk *other;
    struct xtc__list *last; /* the link that it has last visited, which a reap moves back */
    /* Called under the lock when a task is reaped, whether the walk has reached it or not. */
    void (*forget)(struct xtc__owned_walk *walk, const struct xtc__task *task);
};

/* Stealable tasks that other threads posted, or that did not fit in the steal queue. */
struct xtc__backlog {
    xtc__spinlock_t lock; /* protects the rest */
    size_t count;         /* may also be read atomically, without the lock */
    struct xtc__fifo tasks;
};

/* Processes that are kept out of the run queue until the loop has time for them (branches.h). */
struct xtc__branches {
    xtc__spinlock_t lock; /* protects the rest */
    unsigned n_releases;
    size_t count;             /* may also be read atomically, without the lock */
    struct xtc__list tasks;   /* the latest family first */
    struct xtc__task *latest; /* the latest fork, unless that has left */
};

/* How often a loop tries a pause at one end of a queue (pace.h). */
struct xtc__pace {
    int countdown; /* the chances that it lets go before the next try */
    int interval;  /* the value from which that counts */
};

/* The loop's poller (polling.h). */
struct xtc__polling {
    struct xtc__poller *poller;
    int64_t next_check_ns; /* when a busy loop next checks for I/O */
    bool has_one_thread;   /* the same thread runs the loop until the poller closes */
    bool is_shared;        /* atomic: other loops may use the poller, so `lock` protects it */
    uint8_t activity;      /* atomic: XTC__POLLING_ bits, as the poller's last user left it */
    xtc__mutex_t lock;
    uint32_t n_visitors; /* atomic: other threads that are waiting for the lock */
    /* The poller stays open until each thread that set out to wake it has done so. */
    uint32_t n_wakes_owed;
    uint32_t n_wakes_made;                /* atomic */
    const struct xtc__poller_ops *forced; /* the backend that XTC_IO_BACKEND names, or NULL */
    /* These are atomic, since any thread may ask which backend a loop has. */
    const struct xtc__poller_ops *chosen; /* NULL until one has opened */
    int rank;                             /* the index of the best backend not yet refused */
    int refused_errno;                    /* why the first choice was refused, if it was */
    const char *refused_what;
};

/* What a context switch needs to know about the thread (switch.h). */
struct xtc__switching {
    const void *const *cxx_flag;
    const struct xtc__cxx_exceptions *exceptions;
    struct xtc__cxx_exceptions *own_exceptions; /* the thread's, or NULL if no runtime is known */
    void *scheduler_sp;                         /* saved while a fiber runs */
    struct xtc__san_stack san;                  /* the scheduler's stack, for the sanitizers */
    struct xtc__plugins plugins;                /* the plug-ins in which no C++ runtime was found */
};

/*
 * Bits of xtc_loop.slow_paths. Each is a reason why wakes, or picks of the next task, cannot take
 * their fast path. They share a byte, so that a loop with none of them pays for one test.
 */
enum {
    XTC__SLOW_SHARED = 0x01,       /* it has peers or lanes, so there are several queues */
    XTC__SLOW_SIMULATED = 0x02,    /* the simulator picks its tasks */
    XTC__SLOW_RECORDED = 0x04,     /* the recorder wants its turns and wakes */
    XTC__SLOW_WAKE_WANTED = 0x08,  /* the delay of a coming wake is to be timed */
    XTC__SLOW_TURN_AWAITED = 0x10, /* that wake has happened, and its task has yet to run */
    XTC__SLOW_SPANS = 0x20,        /* its turns and wakes are timed for spans */
    XTC__SLOW_FAULTS = 0x40,       /* the page faults of each turn are counted */
    XTC__SLOW_TSAN = 0x80,         /* TSan is told of its spawns and wakes */

    XTC__SLOW_ON_SPAWN = XTC__SLOW_RECORDED | XTC__SLOW_TSAN,
    XTC__SLOW_ON_WAKE = XTC__SLOW_ON_SPAWN | XTC__SLOW_WAKE_WANTED | XTC__SLOW_SPANS,
    XTC__SLOW_ON_TURN = XTC__SLOW_ON_SPAWN | XTC__SLOW_SPANS | XTC__SLOW_FAULTS,
    XTC__SLOW_ON_SEARCH = XTC__SLOW_SIMULATED | XTC__SLOW_ON_TURN | XTC__SLOW_TURN_AWAITED,
    XTC__SLOW_ON_PICK = XTC__SLOW_SHARED | XTC__SLOW_ON_SEARCH,
};

/* What a loop tells xtc/sched/record, while a bit of `slow_paths` asks for it. */
struct xtc__observer {
    void (*spawned)(const struct xtc__task *task);
    /* Called by the waker, which is about to queue `task` on `target`. */
    void (*woken)(struct xtc_loop *target, const struct xtc__task *task);
    /* The turn of `done` is over, and that of `next` begins. Either may be NULL. */
    void (*switched)(struct xtc_loop *loop, const struct xtc__task *done, enum xtc__verdict verdict,
                     const struct xtc__task *next);
};

/* Picks the next task in place of the plain queues. The lanes of xtc/sched/preempt provide one. */
struct xtc__picker {
    struct xtc__task *(*pop)(struct xtc_loop *loop);
    size_t n_queued; /* tasks that it has taken from `pinned` and has yet to return */
};

/* Values of xtc_loop.sleeping. */
enum { XTC__AWAKE, XTC__SLEEP_ON_FUTEX, XTC__SLEEP_ON_POLLER };

/* A field with no note belongs to the thread that is running the loop. */
struct xtc_loop {
    struct xtc__task *current; /* atomic, for inspection; NULL while the scheduler itself runs */
    struct xtc__fifo pinned;   /* ready tasks that cannot be stolen */
    struct xtc__task *leaving; /* a fiber that needs something done after the switch (dispatch.h) */
    uint8_t leaving_how;
    bool stealable_turn; /* which kind of task the last pick preferred */
    bool is_idle;        /* atomic: it has nothing to run */
    int turns_left;      /* in this batch, until timers and stops are checked again */
    uint64_t tasks_run;  /* atomic: the number of turns so far, which also names the present one */
    int64_t batch_ns;    /* atomic: when the latest batch began */
    struct xtc__switching switching;
    struct xtc__polling polling;
    struct xtc_loop *leaving_to; /* where `leaving` asks to move */
    /* These two are atomic. They count calls of xtc_yield(), so that a spin can be found. */
    uint64_t n_yields;
    struct xtc__task *yielder; /* the latest caller */
    struct xtc__pace for_items, for_room;
    /* See branches.h. */
    bool may_have_branches;     /* it has some, unless thieves have taken them */
    bool had_time_for_branches; /* its run queues have been empty in this batch */
    uint64_t last_released; /* atomic: the token of the last branch released, until it is taken */
    struct xtc__guard_hazard guard_hazard;

    /* These are hardly ever written, so other threads can keep them in their caches. */
    XTC_CACHE_ALIGNED struct xtc_exec *exec;
    const struct xtc__seam *seam; /* set before the first run */
    int index;                    /* in the executor, or -1 for a standalone loop */
    int number;                   /* among all the loops that the program has made */
    bool has_peers;
    uint8_t slow_paths;         /* atomic */
    struct xtc__picker *picker; /* atomic; NULL until the loop has lanes */

    /* The parts of the packages above this one. Set at creation and never changed. */
    struct xtc__observer *observer;
    struct xtc__preemption *preemption;
    struct xtc__worker *worker;

    /* Other threads write these fields, as peers.h explains. All but `backlog` are atomic. */
    XTC_CACHE_ALIGNED struct xtc__task *inbox; /* pinned tasks that were posted, the latest first */
    uint32_t sleeping;
    bool has_surplus;
    int64_t rescuable_until_ns;
    struct xtc__backlog backlog;

    XTC_CACHE_ALIGNED struct xtc__owned_tasks owned;
    XTC_CACHE_ALIGNED struct xtc__steal_queue stealable;
    XTC_CACHE_ALIGNED struct xtc__branches pinned_branches;
    XTC_CACHE_ALIGNED struct xtc__branches stealable_branches;
    XTC_CACHE_ALIGNED struct xtc__timers timers;
    XTC_CACHE_ALIGNED struct xtc__timers shared_timers; /* the timers that any loop may fire */
};

/* The task that is running on the calling thread, or NULL. */
static inline struct xtc__task *xtc__current(void) {
    return XTC_THREAD(task);
}

static inline bool xtc__loop_has_slow_path(const struct xtc_loop *loop, uint8_t any_of) {
    return XTC_UNLIKELY(XTC_PEEK_BITS(&loop->slow_paths, any_of));
}

/*
 * Sets or clears a bit of `slow_paths`, from any thread. The release pairs with the
 * compare-and-swap in xtc/sched/record/observe.c.
 */
static inline void xtc__loop_set_slow_path(struct xtc_loop *loop, uint8_t bit, bool is_set) {
    if (is_set) {
        (void)__atomic_fetch_or(&loop->slow_paths, bit, __ATOMIC_RELEASE);
    } else {
        (void)__atomic_fetch_and(&loop->slow_paths, (uint8_t)~bit, __ATOMIC_RELEASE);
    }
}

static inline bool xtc__loop_is_simulated(const struct xtc_loop *loop) {
    return xtc__loop_has_slow_path(loop, XTC__SLOW_SIMULATED);
}

/* The loop's time, for a caller that may be outside the loop's simulation. */
static inline int64_t xtc__loop_clock(const struct xtc_loop *loop) {
    return xtc__loop_is_simulated(loop) ? loop->seam->virtual_ns : loop->seam->clock_mono();
}

/*
 * Runs the determinism check, which tells a simulation if it is touched from outside. Call it after
 * changing a task of `loop` without waking the loop; a wake runs the check itself.
 */
static inline void xtc__loop_check_determinism(const struct xtc_loop *loop) {
    if (xtc__loop_is_simulated(loop)) {
        (void)xtc__seam_may_touch(loop->seam);
    }
}

/*
 * Ends a child that user code forked. The child has no loop to return to, so it exits as it would
 * at the end of its only thread.
 */
XTC_NORETURN void xtc__exit_forked(void);

static inline void xtc__exit_if_forked(void) {
    if (XTC_UNLIKELY(XTC_THREAD(loop) == NULL)) {
        xtc__exit_forked();
    }
}

XTC_END_DECLS

#endif
