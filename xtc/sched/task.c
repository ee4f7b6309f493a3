#include "xtc/sched/task.h"

#include "probes/codes.h"
#include "probes/probes.h"
#include "xtc/sched/runq.h"
#include "xtc/sched/wait_kinds.h"

_Static_assert(offsetof(struct xtc__task, id) == offsetof(struct xtc__slot, token),
               "a task starts as a slot does");
_Static_assert(offsetof(struct xtc__task, state) % XTC_CACHE_LINE == 0 &&
                   XTC__TASK_SLOT_BYTES % XTC_CACHE_LINE == 0,
               "the state word starts a cache line");
_Static_assert(sizeof(struct xtc__branch_link) <= offsetof(struct xtc__timer, timers),
               "a branch's timer stays idle");

XTC_NOINLINE static int task_enqueue(struct xtc_loop *target, struct xtc__task *task, int how) {
    if (xtc__loop_has_slow_path(target, XTC__SLOW_ON_WAKE) && how != XTC__HOW_LATCHED) {
        target->observer->woken(target, task);
    }
    if (how == XTC__HOW_LOCAL) {
        xtc__runq_push(target, task);
    } else if (how == XTC__HOW_REMOTE) {
        xtc__runq_post(target, task);
    } else {
        xtc__loop_check_determinism(target);
    }
    return XTC_OK;
}

XTC_PROBE_SITE int xtc__task_woken(struct xtc__task *task, uint64_t id, uint64_t seen) {
    struct xtc_loop *here = XTC_THREAD(loop);
    struct xtc_loop *target = XTC_LOAD(&task->loop, RELAXED);
    int how = XTC__HOW_LOCAL;

    XTC_ASSERT((seen & XTC__STATE_PARKED) == 0 || (task->id == id && target != NULL));
    if (XTC_UNLIKELY((seen & XTC__STATE_PARKED) == 0)) {
        how = XTC__HOW_LATCHED;
    } else if (XTC_UNLIKELY(target != here)) {
        /*
         * A migratable task moves to its waker's loop, so that tasks which talk to each other share
         * a loop. A task that waits for I/O stays, since withdrawing its request from another
         * thread is slow.
         */
        bool joins = task->migratable && here != NULL && here->exec == target->exec &&
                     xtc__park_reasons[task->park_reason].ended_by != XTC__ENDED_BY_POLLER;

        target = joins ? here : target;
        how = joins ? XTC__HOW_LOCAL : XTC__HOW_REMOTE;
    }
    XTC_OPAQUE(how);
    /* The probe fires before the task is queued, so that no tracer sees it resume first. */
    if (XTC_LIKELY((seen & XTC__STATE_FIBER) != 0)) {
        XTC_PROBE(FIBER_WAKE, (uintptr_t)id, target->index, how);
    }
    (void)id;
    if (XTC_LIKELY(how == XTC__HOW_LOCAL && !task->migratable &&
                   !xtc__loop_has_slow_path(target, XTC__SLOW_ON_WAKE))) {
        /* With many fibers, the top of this one's stack has probably left the cache and the TLB. */
        __builtin_prefetch(task->sp);
        __builtin_prefetch((const void *)((uintptr_t)task->sp + 2 * (uintptr_t)XTC_CACHE_LINE - 1));
        xtc__fifo_push(&target->pinned, task);
        return XTC_OK;
    }
    return task_enqueue(target, task, how);
}

bool xtc__task_wake(struct xtc__task *task, uint64_t id, uint64_t kill) {
    uint64_t seen;

    xtc__runtime_enter();
    xtc__tsan_release(task);
    if (XTC_UNLIKELY(kill != 0) && xtc__state_is_of(XTC_LOAD(&task->state, ACQUIRE), id)) {
        XTC_POKE(&task->kill_hint, XTC__SCOPE_DEADLINE);
    }
    if (XTC_UNLIKELY(xtc__state_wake(&task->state, id, kill, &seen) == XTC__WAKE_STALE)) {
        return false;
    }
    (void)xtc__task_woken(task, id, seen);
    return true;
}

enum xtc_proc_park xtc__task_public_park_reason(const struct xtc__task *task) {
    uint8_t reason = XTC_PEEK(&task->park_reason);

    return reason == XTC__WHY_MAILBOX && XTC_PEEK(&task->timer.id) != 0
               ? XTC_PARK_TIMER
               : (enum xtc_proc_park)xtc__park_reasons[reason].park;
}

void xtc__task_limit_generations(uint32_t n) {
    xtc__slots_limit_generations(XTC__SLOTS_TASKS, n);
}
