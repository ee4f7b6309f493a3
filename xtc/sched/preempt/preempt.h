/* Taking a loop back from a fiber: the budget, the tick, regions, and the report of a hog. */
#ifndef XTC_SCHED_PREEMPT_PREEMPT_H
#define XTC_SCHED_PREEMPT_PREEMPT_H

#include "platforms/os/interrupt.h"
#include "xtc/sched/fiber.h"
#include "xtc/sched/preempt/lanes.h"

XTC_BEGIN_DECLS

/* This package's part of a loop. A turn is named by the loop's value of `tasks_run` during it. */
struct xtc__preemption {
    int64_t tick_ns;          /* atomic: the interval of xtc_exec_set_preempt(), or 0 */
    uint64_t ticked_turn;     /* atomic: the last turn that a tick asked to yield */
    int64_t budget_ns;        /* atomic: of xtc_yield_set_budget(), or 0 */
    uint64_t budget_turn;     /* the turn that is being timed against the budget */
    int64_t budget_start_ns;  /* when that turn began */
    struct xtc__lanes *lanes; /* made for the first lane, and kept through every reuse */
};

/* This package's part of a thread. */
struct xtc__tick_thread {
    struct xtc__finalizer at_exit;
    struct xtc__tick *tick; /* made when the thread first needs a timer */
    /* Takes the place of `tick` in a simulation, where each simulated thread has its own. */
    struct xtc__virtual_tick {
        int64_t armed_ns;
        uint64_t n_ticks;
    } virtual_tick;
};

XTC_TLS_DECLARE(struct xtc__tick_thread, xtc__this_tick)

/* For a loop that has no task, and starts a new use. */
void xtc__preempt_reset(struct xtc_loop *loop);

/* The turn that a thread's signals have been finding. Zeroed, it is none. */
struct xtc__hog_tracker {
    uint64_t task_id;
    uint64_t turn;
    int64_t since_ns;
    int64_t since_running_ns; /* the same moment, on the clock that leaves out stops */
    bool reported;
};

extern XTC_HIDDEN int64_t xtc__hog_threshold_ns; /* atomic */

/* In the signal handler, on the thread of `loop`. */
void xtc__hog_check(struct xtc__hog_tracker *watch, struct xtc_loop *loop, const void *context);

/* In the signal handler: whether the running fiber may be switched out where it is. */
bool xtc__preempt_may_switch(struct xtc_loop *loop, const void *context);

/* In the handler of `signo`, on the fiber's stack: lets the others run. A kill ends it there. */
void xtc__preempt_switch(struct xtc__task *task, void *context, int signo);

/* XTC_OK, or fails `call` with XTC_E_NOSYS on a system that cannot interrupt a thread. */
int xtc__tick_check_system(const char *call);

/* Makes the calling thread's timer what `loop` needs. NULL: it is leaving its loop. */
void xtc__tick_follow(struct xtc_loop *loop);

/* A tick that the simulator has decided on, for the running turn of the caller's loop. */
void xtc__tick_take_virtual(struct xtc_loop *loop);

/* Starts the clock of the one turn that a batch has while there is a budget. */
void xtc__budget_begin_turn(struct xtc_loop *loop);

/* Before the first turn of each batch. */
static inline void xtc__preempt_begin_batch(struct xtc_loop *loop) {
    if (XTC_UNLIKELY((XTC_LOAD(&loop->preemption->tick_ns, RELAXED) |
                      XTC_LOAD(&xtc__hog_threshold_ns, RELAXED)) != 0 ||
                     xtc__this_tick()->tick != NULL)) {
        xtc__tick_follow(loop);
    }
    if (XTC_UNLIKELY(XTC_LOAD(&loop->preemption->budget_ns, RELAXED) != 0)) {
        xtc__budget_begin_turn(loop);
    }
}

static inline void xtc__preempt_end_batch(struct xtc_loop *loop) {
    if (XTC_UNLIKELY(xtc__runq_picker(loop) != NULL)) {
        xtc__lanes_settle(loop);
    }
}

/* How much of the stack of `task` lies below `address`; 0 if that is not in it. */
static inline size_t xtc__stack_room(const struct xtc__task *task, uintptr_t address) {
    size_t bytes = xtc__stack_bytes(task->stack_class);
    uintptr_t room = address - ((uintptr_t)task->fiber->stack_top - bytes);

    return room < bytes ? room : 0;
}

XTC_END_DECLS

#endif
