/*
 * A loop's timers. There are two kinds: the timer inside each task, which wakes that task, and
 * callback timers. A loop has two wheels. The timers of migratable tasks are on the *shared* one,
 * which a peer fires while the loop is held (exec/rescue.h).
 *
 * Each wheel has a lock, since any thread may set or cancel a callback timer, and a migratable task
 * may resume on another loop than the one where it parked. Arming and cancelling a task's timer
 * never allocate.
 *
 * Most timed waits end within the batch in which they began, and the loop fires no timer during a
 * batch. So a pinned fiber's timer starts out *fresh*: it is kept in a list that needs no lock, and
 * moves to the wheel only when the batch ends.
 */
#ifndef XTC_SCHED_TIMER_H
#define XTC_SCHED_TIMER_H

#include <xtc_loop.h>

#include "xtc/base/spinlock.h"
#include "xtc/sched/wheel/wheel.h"

XTC_BEGIN_DECLS

struct xtc__task;

struct xtc__timer {
    struct xtc__wheel_node node; /* protected by its wheel's lock, unless the timer is fresh */
    struct xtc__timers *timers;  /* atomic; set before `id` */
    /*
     * The id that the probes pass, or 0 while the timer is idle. For a callback timer it is the
     * token, and stays set while the callback runs. For a task's timer it is the timer's address.
     * It is atomic, and is changed under the wheel's lock unless the timer is fresh.
     */
    uint64_t id;
};

struct xtc__timers {
    struct xtc_loop *loop;  /* set before the first use, and never changed */
    xtc__spinlock_t lock;   /* protects the fields below, except `fresh` */
    bool open;              /* whether new callback timers are accepted */
    bool is_firing;         /* a thread is working through `wheel.due` */
    size_t n_keeping_alive; /* callbacks, armed or running, that keep a run going */
    struct xtc__wheel wheel;
    struct xtc__wheel_node *fresh; /* the latest first; only the loop's own thread uses it */
};

/* Arms the timer of the running task, which must be idle. `loop` is the loop that it runs on. */
void xtc__timer_arm_task(struct xtc_loop *loop, struct xtc__task *task, int64_t deadline_ns);

/*
 * Arms the timer of a fiber that is about to park. The timer may be left fresh, so the fiber must
 * cancel it after the wait, before it does anything else.
 */
void xtc__timer_arm_for_park(struct xtc__task *task, int64_t deadline_ns);

/* Moves the fresh timers to the wheel. The loop's own thread calls it at the end of a batch. */
void xtc__timers_insert_fresh(struct xtc_loop *loop);

/* Cancels the task's timer, unless it has fired. Only the task's owner may call it. */
void xtc__timer_cancel_task(struct xtc__task *task);

static inline bool xtc__timer_is_armed(const struct xtc__timer *timer) {
    return XTC_LOAD(&timer->id, ACQUIRE) != 0;
}

/*
 * What a callback timer does. `fn(user)` is called if it fires, and `drop(user)` if it is
 * cancelled, but never both. `drop` may be NULL.
 */
struct xtc__timer_action {
    xtc_timer_fn fn;
    xtc_timer_fn drop;
    void *user;
    bool daemon;    /* it does not keep a run going */
    bool is_shared; /* any loop of the executor may call `fn`, which must be quick */
};

/* Implements xtc_timer_set(). If it fails, neither `fn` nor `drop` is called. */
int xtc__timer_set(const char *call, struct xtc_loop *loop, int64_t delay_ns,
                   const struct xtc__timer_action *action, xtc_timer_t **out);

/*
 * Fires the due timers of both wheels, and returns true if there were any. The loop's own thread
 * calls it, on the scheduler's stack.
 */
bool xtc__timers_fire(struct xtc_loop *loop, int64_t now_ns);

/* Fires the due timers of the shared wheel only. Any loop of the executor may call it. */
void xtc__timers_fire_shared(struct xtc_loop *loop, int64_t now_ns);

/*
 * Returns a time before which no timer is due. It takes the wheels' locks, as the sleep handshake
 * requires (peers.h).
 */
int64_t xtc__timers_earliest(struct xtc_loop *loop);

/*
 * A version of xtc__timers_earliest() that takes no lock. It may miss a timer that another thread
 * has just set.
 */
int64_t xtc__timers_peek_earliest(const struct xtc_loop *loop);

/*
 * Restarts the delay of each timer on the clock of the loop's new seam. The loop must never have
 * run.
 */
void xtc__timers_restart(struct xtc_loop *loop);

void xtc__timers_open(struct xtc_loop *loop);

/* Cancels every callback timer of a loop that is not running, and refuses new ones. */
void xtc__timers_close(struct xtc_loop *loop);

XTC_END_DECLS

#endif
