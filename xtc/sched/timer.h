/*
 * Timers on a loop's wheels: the one inside each task, which wakes it, and callback timers. Those
 * of migratable tasks are on a second, shared wheel, which a peer fires while the loop is held
 * (rescue.h).
 *
 * Each wheel has a lock, since any thread may set or cancel a callback timer, and a migratable task
 * may resume far from the loop where it parked. Arming and cancelling never allocate.
 *
 * Most timed waits end within the batch in which they began, and no timer fires during a batch.
 * So a pinned task's is *fresh* at first: in a list that needs no lock, until the batch ends.
 */
#ifndef XTC_SCHED_TIMER_H
#define XTC_SCHED_TIMER_H

#include <xtc_loop.h>

#include "xtc/base/spinlock.h"
#include "xtc/sched/wheel/wheel.h"

XTC_BEGIN_DECLS

struct xtc__task;

struct xtc__timer {
    struct xtc__wheel_node node; /* under its wheel's lock */
    struct xtc__timers *timers;  /* atomic; set before `id` */
    /*
     * Atomic, changed under that lock, and 0 when idle. A callback's token, kept while it runs, or
     * the address of a task's timer. It is what the probes pass.
     */
    uint64_t id;
};

struct xtc__timers {
    struct xtc_loop *loop;  /* set before the first use, and never changed */
    xtc__spinlock_t lock;   /* over the rest */
    bool open;              /* to new callback timers */
    bool is_firing;         /* a thread is working through `wheel.due` */
    size_t n_keeping_alive; /* callbacks, armed or running, that keep a run going */
    struct xtc__wheel wheel;
    struct xtc__wheel_node *fresh; /* the loop's own thread's, with no lock; the latest first */
};

/* The running task, on its own loop. Its timer must be idle. */
void xtc__timer_arm_task(struct xtc_loop *loop, struct xtc__task *task, int64_t deadline_ns);

/* The same for a fiber that is about to park, and cancels the timer before it does anything else.
 */
void xtc__timer_arm_for_park(struct xtc__task *task, int64_t deadline_ns);

/* The loop's own thread, at the end of a batch: puts the fresh timers on the wheel. */
void xtc__timers_settle(struct xtc_loop *loop);

/* The task's owner. Does nothing if the timer has fired. */
void xtc__timer_cancel_task(struct xtc__task *task);

static inline bool xtc__timer_is_armed(const struct xtc__timer *timer) {
    return XTC_LOAD(&timer->id, ACQUIRE) != 0;
}

/* Exactly one of `fn` and `drop`, which may be NULL, gets `user`. */
struct xtc__timer_action {
    xtc_timer_fn fn;
    xtc_timer_fn drop;
    void *user;
    bool daemon;    /* it does not keep a run going */
    bool is_shared; /* any loop of the executor may call `fn`, which is then quick */
};

/* xtc_timer_set(). If it fails, neither function is called. */
int xtc__timer_set(const char *call, struct xtc_loop *loop, int64_t delay_ns,
                   const struct xtc__timer_action *action, xtc_timer_t **out);

/* The loop's own thread, on the scheduler's stack. True if any timer fired. */
bool xtc__timers_fire(struct xtc_loop *loop, int64_t now_ns);

/* The same for the shared wheel alone, by any loop of the executor. */
void xtc__timers_fire_shared(struct xtc_loop *loop, int64_t now_ns);

/* No timer is due before this. It takes the locks, as the sleep handshake needs (idle.c). */
int64_t xtc__timers_earliest(struct xtc_loop *loop);

/* The same without them, so it may miss a timer that another thread has just set. */
int64_t xtc__timers_peek_earliest(const struct xtc_loop *loop);

/* Starts the delays of a loop that has never run anew, on the clock of its new seam. */
void xtc__timers_restart(struct xtc_loop *loop);

void xtc__timers_open(struct xtc_loop *loop);

/* Cancels every callback timer of a loop that is not running, and refuses new ones. */
void xtc__timers_close(struct xtc_loop *loop);

XTC_END_DECLS

#endif
