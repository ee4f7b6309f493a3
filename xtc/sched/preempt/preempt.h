/*
 * Preemption: ways to take a loop back from a fiber that runs for too long. They are a time budget
 * for each turn, a periodic signal (the *tick*), and regions in which a tick may switch fibers by
 * force. A task that holds its loop for too long (a *hog*) can also be reported.
 */
#ifndef XTC_SCHED_PREEMPT_PREEMPT_H
#define XTC_SCHED_PREEMPT_PREEMPT_H

#include "platforms/os/interrupt.h"
#include "xtc/sched/fiber.h"
#include "xtc/sched/preempt/lanes.h"

XTC_BEGIN_DECLS

/*
 * This package's part of a loop. A turn is identified by the value that the loop's `tasks_run` has
 * during it.
 */
struct xtc__preemption {
    int64_t tick_ns;          /* atomic: the interval of xtc_exec_set_preempt(), or 0 */
    uint64_t ticked_turn;     /* atomic: the last turn that a tick asked to yield */
    int64_t budget_ns;        /* atomic: the budget of xtc_yield_set_budget(), or 0 */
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

/* Resets the preemption state of a loop that is new or being reused, and so has no task. */
void xtc__preempt_reset(struct xtc_loop *loop);

/*
 * The turn that the signal handler last found running on a thread, and since when. All zero means
 * that it has found none.
 */
struct xtc__hog_tracker {
    uint64_t task_id;
    uint64_t turn;
    int64_t since_ns;
    /* The same moment, on the clock that leaves out program stops (hog.c). */
    int64_t since_running_ns;
    bool reported;
};

extern XTC_HIDDEN int64_t xtc__hog_threshold_ns; /* atomic */

/*
 * Checks whether the running turn has lasted too long, and if so has it reported. The signal
 * handler calls it on the thread of `loop`.
 */
void xtc__hog_check(struct xtc__hog_tracker *tracker, struct xtc_loop *loop, const void *context);

/*
 * Whether the running fiber may be switched out where the signal interrupted it. Only the signal
 * handler calls it.
 */
bool xtc__preempt_may_switch(struct xtc_loop *loop, const void *context);

/*
 * Switches the running fiber out, and returns when it is resumed. If a fatal kill is due, the fiber
 * ends here instead. The handler of `signo` calls it, on the fiber's own stack.
 */
void xtc__preempt_switch(struct xtc__task *task, void *context, int signo);

/* Returns XTC_OK, or fails `call` with XTC_E_NOSYS on a system that cannot interrupt a thread. */
int xtc__tick_check_system(const char *call);

/*
 * Starts, changes or stops the calling thread's timer to match the settings of `loop`. Pass NULL
 * when the thread leaves its loop.
 */
void xtc__tick_follow(struct xtc_loop *loop);

/* Acts on a tick that the simulator has decided on, by asking the running turn to yield. */
void xtc__tick_take_virtual(struct xtc_loop *loop);

/* Limits the batch to one turn, and starts to time that turn against the budget. */
void xtc__budget_begin_turn(struct xtc_loop *loop);

/* The loop calls this before the first turn of each batch. */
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
        xtc__lanes_end_batch(loop);
    }
}

/*
 * Returns how many bytes of the task's stack lie below `address`, or 0 if that is not in the stack.
 */
static inline size_t xtc__stack_room(const struct xtc__task *task, uintptr_t address) {
    size_t bytes = xtc__stack_bytes(task->stack_class);
    uintptr_t room = address - ((uintptr_t)task->fiber->stack_top - bytes);

    return room < bytes ? room : 0;
}

XTC_END_DECLS

#endif
