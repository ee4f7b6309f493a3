/*
 * Nothing is recorded when a fiber parks. Instead the profiler's thread periodically scans for
 * parked fibers. So the cost and the file's size depend on the sampling rate and not on the number
 * of parks, and a wait is counted even if it never ends.
 *
 * If there are many tasks, each scan visits only every Nth slot of the task table, and a cycle of N
 * scans visits them all. Each sample then stands for N periods.
 */
#include "inspect/prof/parked.h"

#include "probes/codes.h"
#include "xtc/base/check.h"
#include "xtc/sched/registry.h"

enum {
    PARKED_TASKS_PER_SCAN = 128,
    PARKED_SLOTS_PER_SCAN = 4096,
    /*
     * A scan that is late by more than this many periods makes one long sample for each fiber,
     * instead of a copy for each period.
     */
    PARKED_COPIES_MAX = 4,
    PARKED_SWITCH_SPINS = 8,
};

/* tools/waits/generate.py writes this list. */
/* clang-format off */
#define PARKED_EACH_REASON(X) \
    X(mailbox, XTC__WHY_MAILBOX) \
    X(sleep, XTC__WHY_SLEEP) \
    X(fd, XTC__WHY_FD) \
    X(aio, XTC__WHY_AIO) \
    X(blocking, XTC__WHY_BLOCKING) \
    X(sync, XTC__WHY_SYNC) \
    X(lwlock, XTC__WHY_LWLOCK) \
    X(lockmgr, XTC__WHY_LOCKMGR) \
    X(future, XTC__WHY_FUTURE) \
    X(channel, XTC__WHY_CHANNEL) \
    X(select, XTC__WHY_SELECT) \
    X(group, XTC__WHY_GROUP)

/* clang-format on */

/*
 * A function for each reason, which a profile shows as the innermost frame of the wait. None is
 * ever called. They return different values, so that no linker folds them into one.
 */
#define PARKED_LEAF(name, why)                                                                     \
    static int parked_on_##name(void) {                                                            \
        return 0x78746300 + (why);                                                                 \
    }
#define PARKED_ENTRY(name, why) [why] = parked_on_##name,

PARKED_EACH_REASON(PARKED_LEAF)

static int (*const parked_leaves[])(void) = {PARKED_EACH_REASON(PARKED_ENTRY)};

/*
 * Chooses how many scans the next cycle has. The number is odd, so that if two kinds of process
 * were spawned alternately, each scan sees both kinds.
 */
static uint32_t parked_stride(uint32_t n_slots) {
    uint32_t n_tasks = 0;
    uint32_t stride;

    xtc__registry_lock();
    for (struct xtc_loop *loop = NULL; (loop = xtc__registry_next(loop)) != NULL;) {
        xtc__spin_lock(&loop->owned.lock, XTC__RANK_OWNED);
        n_tasks += (uint32_t)loop->owned.n_alive;
        xtc__spin_unlock(&loop->owned.lock, XTC__RANK_OWNED);
    }
    xtc__registry_unlock();
    stride = n_tasks / PARKED_TASKS_PER_SCAN;
    stride = stride > n_slots / PARKED_SLOTS_PER_SCAN ? stride : n_slots / PARKED_SLOTS_PER_SCAN;
    return (stride + (stride != 0)) | 1;
}

/*
 * Whether a parked fiber has switched away from its stack. A pinned fiber is marked PARKED a few
 * instructions before it does so. Once its loop has another current task, it has only to save its
 * registers, which the pause here allows for. If its thread is preempted at just that point, the
 * sample has a wrong call chain, but nothing outside the fiber's stack is read.
 */
static bool parked_has_left(const struct xtc__task *task) {
    const struct xtc_loop *loop = XTC_LOAD(&task->loop, RELAXED);

    for (unsigned attempt = 0; attempt < PARKED_SWITCH_SPINS; attempt++) {
        bool has_left = XTC_LOAD(&loop->current, RELAXED) != task;

        xtc__real_seam.relax(0);
        if (has_left) {
            return true;
        }
    }
    return false;
}

/* The caller has locked the task's state word, which keeps the task parked. */
__attribute__((no_sanitize("thread"))) static bool parked_read(const struct xtc__task *task,
                                                               struct xtc__capture *capture) {
    uint8_t why = XTC_LOAD(&task->park_reason, RELAXED);

    if (why == 0 || !parked_has_left(task)) {
        return false;
    }
    capture->leaf = (uintptr_t)parked_leaves[why];
    /* A hibernating process has no stack, and is shown in the function where it will resume. */
    capture->at = (struct xtc__interrupted){.pc = (uintptr_t)task->fn.proc};
    if (task->fiber == NULL) {
        xtc__capture_stack(capture, 0);
    } else if (!xtc__capture_suspended(capture, task)) {
        return false;
    }
    xtc__capture_task(capture, task);
    return true;
}

bool xtc__parked_capture(struct xtc__task *task, struct xtc__capture *capture) {
    const uint64_t wanted = XTC__STATE_PARKED | XTC__STATE_FIBER;
    uint64_t state = XTC_LOAD(&task->state, RELAXED);
    bool is_captured;

    if ((state & (wanted | XTC__STATE_LOCKED)) != wanted ||
        !xtc__state_try_lock(&task->state, state)) {
        return false;
    }
    is_captured = parked_read(task, capture);
    xtc__state_unlock(&task->state, state);
    return is_captured;
}

void xtc__parked_scan_next(struct xtc__parked_scan *scan, uint32_t n_periods,
                           struct xtc__output *output) {
    struct xtc__capture *capture = scan->capture;
    uint32_t n_slots = xtc__slots_count(XTC__SLOTS_TASKS);

    if (scan->n_done == scan->stride) {
        scan->stride = parked_stride(n_slots);
        scan->n_done = 0;
    }
    XTC_ASSERT(scan->n_done < scan->stride);
    capture->n_copies = n_periods <= PARKED_COPIES_MAX && scan->stride == 1 ? n_periods : 1;
    capture->period_ns = scan->period_ns * scan->stride * (n_periods / capture->n_copies);
    capture->time_ns = xtc__real_seam.clock_mono();
    capture->cpu = 0;
    for (uint32_t index = scan->n_done++; index < n_slots; index += scan->stride) {
        struct xtc__task *task = xtc__slot_at(XTC__SLOTS_TASKS, XTC__TASK_SLOT_BYTES, index);

        if (task != NULL && xtc__parked_capture(task, capture)) {
            xtc__output_add(output, capture);
        }
    }
}
