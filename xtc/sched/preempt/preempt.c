/*
 * Making a fiber yield: voluntarily, when the time budget or a tick asks it to, or by force inside
 * a preemption region.
 *
 * A fiber's region is shared only with the tick's handler on the same thread, so compiler fences
 * are enough to order it. A region is *open* to a forced switch while its `turn` is the loop's
 * present turn. The functions here close it around their own work, by clearing `turn`. Any other
 * library call from a region closes it too. A call that may wait changes the task's `budget`, which
 * then differs from the region's copy, and every other call passes through xtc__runtime_enter().
 *
 * A forced switch is an ordinary yield from inside the signal handler. The signal frame, with every
 * register, stays on the fiber's stack, and returning from the handler restores it all.
 */
#include "xtc/sched/preempt/preempt.h"

#include <stdio.h>
#include <stdlib.h>
#include <xtc_preempt.h>

/*
 * A forced switch needs this much free stack: for the switch itself, and for the exit hooks and the
 * report if the fiber is killed there.
 */
enum { PREEMPT_STACK_ROOM_BYTES = 8 << 10 };

static bool preempt_involuntary; /* atomic */

/*
 * The code of libc and of the allocator. A fiber is never switched out there, since it may hold
 * their locks. These ranges are set once, before `preempt_involuntary` is first set.
 */
static struct xtc__code_range preempt_libc, preempt_allocator;

static void preempt_find_libraries(void) {
    preempt_libc = xtc__interrupt_library_at((uintptr_t)fflush);
    preempt_allocator = xtc__interrupt_library_at((uintptr_t)malloc);
}

static bool preempt_is_in_library(uintptr_t pc) {
    return pc - preempt_libc.start < preempt_libc.bytes ||
           pc - preempt_allocator.start < preempt_allocator.bytes;
}

static void preempt_fence(void) {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

static uint64_t preempt_turn(const struct xtc_loop *loop) {
    return XTC_LOAD(&loop->tasks_run, RELAXED);
}

/*
 * Whether the fiber is inside a region. A spawn does not clear what the stack's previous fiber left
 * there, so the record counts only if it has this task's id.
 */
static bool region_is_entered(const struct xtc__task *task) {
    return task->fiber->region.task_id == task->id && task->fiber->region.depth != 0;
}

static void region_close(struct xtc__task *task) {
    XTC_STORE(&task->fiber->region.turn, 0, RELAXED);
    preempt_fence();
}

static void region_open(struct xtc__task *task, uint64_t signal_mask) {
    struct xtc__region *region = &task->fiber->region;

    region->signal_mask = signal_mask;
    region->budget = task->budget;
    XTC_STORE(&xtc__this_thread()->outside_runtime, true, RELAXED);
    preempt_fence();
    XTC_STORE(&region->turn, preempt_turn(XTC_LOAD(&task->loop, RELAXED)), RELAXED);
}

void xtc_preempt_region_enter(void) {
    struct xtc__task *task = xtc__current_fiber();

    if (task != NULL && region_is_entered(task)) {
        task->fiber->region.depth++;
    } else if (task != NULL) {
        region_close(task);
        task->fiber->region.task_id = task->id;
        task->fiber->region.depth = 1;
        region_open(task, xtc__interrupt_mask());
    }
    preempt_fence();
}

void xtc_preempt_region_leave(void) {
    struct xtc__task *task = xtc__current_fiber();

    preempt_fence();
    if (task != NULL && region_is_entered(task) && --task->fiber->region.depth == 0) {
        region_close(task);
    }
}

void xtc_preempt_set_involuntary(int enabled) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    (void)pthread_once(&once, preempt_find_libraries);
    XTC_STORE(&preempt_involuntary, enabled != 0, RELEASE);
}

/*
 * Forced switches are off in a simulation, and under the sanitizers and valgrind. Those tools keep
 * state about a running handler, or deliver signals late and from a handler of their own.
 */
int xtc_preempt_can_switch(void) {
    return !XTC_UNDER_SANITIZER && !xtc__under_valgrind() && xtc__this_sim() == NULL;
}

/*
 * Yields twice. The first yield ends the batch, so that due timers fire. The tasks that those wake
 * are queued behind this fiber, so without the second yield they would wait for another whole turn
 * of it.
 */
static void preempt_yield(struct xtc__task *task) {
    XTC_LOAD(&task->loop, RELAXED)->turns_left = 0;
    xtc__fiber_yield(task);
    if (!xtc__runq_is_empty(XTC_LOAD(&task->loop, RELAXED))) {
        xtc__fiber_yield(task);
    }
}

bool xtc__preempt_may_switch(struct xtc_loop *loop, const void *context) {
    const struct xtc__task *task = xtc__current_fiber();
    uint64_t own_bit = UINT64_C(1) << (xtc_preempt_signal() - 1);
    const struct xtc__region *region;
    struct xtc__interrupted at;

    if (task == NULL || !XTC_LOAD(&preempt_involuntary, ACQUIRE) || !xtc_preempt_can_switch() ||
        !region_is_entered(task) || !XTC_LOAD(&xtc__this_thread()->outside_runtime, RELAXED)) {
        return false;
    }
    region = &task->fiber->region;
    if (XTC_LOAD(&region->turn, RELAXED) != preempt_turn(loop) || region->budget != task->budget ||
        task->exiting || (task->recv_limits & XTC__RECV_MATCHING) != 0 || task->park_reason != 0 ||
        loop->leaving != NULL) {
        return false;
    }
    /*
     * If the tick has interrupted another signal's handler, then the mask or the stack differs from
     * the region's, and the fiber must not be switched out.
     */
    at = xtc__interrupt_read(context);
    return ((at.mask ^ region->signal_mask) & ~own_bit) == 0 && !preempt_is_in_library(at.pc) &&
           xtc__stack_room(task, at.sp) >=
               xtc__interrupt_stack_used(context) + PREEMPT_STACK_ROOM_BYTES;
}

/*
 * Ends the fiber if a fatal kill is due. A fiber that unwinds on a kill is in no call that could
 * fail here, so it runs on unless the kill is forced.
 */
static void preempt_end_if_killed(struct xtc__task *task) {
    if (xtc__kill_is_fatal(task)) {
        task->fiber->region.depth = 0;
        xtc__fiber_exit(task, 0);
    }
}

void xtc__preempt_switch(struct xtc__task *task, void *context, int signo) {
    bool migratable = task->migratable;

    region_close(task);
    xtc__interrupt_suspend(context);
    preempt_end_if_killed(task);
    /* Pin the fiber for now, since the interrupted code may hold the address of a thread-local. */
    XTC_STORE(&task->migratable, false, RELAXED);
    preempt_yield(task);
    XTC_STORE(&task->migratable, migratable, RELAXED);
    preempt_end_if_killed(task);
    xtc__interrupt_resume(context, signo);
    region_open(task, xtc__interrupt_read(context).mask);
}

void xtc__preempt_reset(struct xtc_loop *loop) {
    XTC_STORE(&loop->preemption->tick_ns, 0, RELAXED);
    XTC_STORE(&loop->preemption->budget_ns, 0, RELAXED);
    XTC_STORE(&loop->preemption->ticked_turn, 0, RELAXED);
    loop->preemption->budget_turn = 0;
    xtc__lanes_reset(loop);
}

/*
 * Timing turns at every switch would slow down all programs. So a loop that has a budget runs
 * batches of one turn, and times the batch.
 */
void xtc__budget_begin_turn(struct xtc_loop *loop) {
    loop->turns_left = loop->turns_left < 1 ? loop->turns_left : 1;
    loop->preemption->budget_turn = preempt_turn(loop) + 1;
    loop->preemption->budget_start_ns = loop->seam->clock_mono();
}

static bool budget_is_spent(struct xtc_loop *loop) {
    int64_t budget_ns = XTC_LOAD(&loop->preemption->budget_ns, RELAXED);
    int64_t now_ns;

    if (budget_ns == 0) {
        return false;
    }
    now_ns = loop->seam->clock_mono();
    /* If the budget was set after this batch began, start to time the turn now. */
    if (loop->preemption->budget_turn != preempt_turn(loop)) {
        loop->preemption->budget_turn = preempt_turn(loop);
        loop->preemption->budget_start_ns = now_ns;
    }
    return now_ns - loop->preemption->budget_start_ns >= budget_ns;
}

void xtc_yield_set_budget(xtc_loop_t *loop, int64_t budget_ns) {
    if (loop == NULL) {
        (void)xtc__fail(XTC_E_INVAL, __func__, "the loop is NULL");
        return;
    }
    XTC_STORE(&loop->preemption->budget_ns, budget_ns > 0 ? budget_ns : 0, RELAXED);
    if (loop == XTC_THREAD(loop)) {
        loop->turns_left = 0;
        (void)budget_is_spent(loop);
    }
}

/*
 * Returns 1 if a tick or the budget asks the running task to yield, and otherwise 0. With `yields`,
 * it also does the yield and delivers a kill that is due, so it may return XTC_E_ABORTED. Any
 * region is closed meanwhile, so that no tick forces a switch.
 */
static int preempt_poll(bool yields) {
    struct xtc__task *task = xtc__current();
    struct xtc_loop *loop = XTC_THREAD(loop);
    bool in_region;
    uint64_t mask;
    int result;

    if (task == NULL || (yields && task->fiber == NULL)) {
        return 0;
    }
    in_region = task->fiber != NULL && region_is_entered(task);
    if (in_region) {
        region_close(task);
    }
    mask = in_region ? task->fiber->region.signal_mask : 0;
    if (xtc__loop_is_simulated(loop) && loop->seam->sim->computed(loop, yields)) {
        xtc__tick_take_virtual(loop);
    }
    result = XTC_LOAD(&loop->preemption->ticked_turn, RELAXED) == preempt_turn(loop) ||
             budget_is_spent(loop);
    if (yields && result != 0) {
        preempt_yield(task);
        mask = in_region ? xtc__interrupt_mask() : 0;
    }
    if (yields && xtc__abort_is_due(task)) {
        result = xtc__abort_deliver("xtc_yield_if_due", task);
    }
    if (in_region) {
        region_open(task, mask);
    }
    return result;
}

int xtc_yield_check(void) {
    return preempt_poll(false);
}

int xtc_yield_if_due(void) {
    return preempt_poll(true);
}
