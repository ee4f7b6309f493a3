/*
 * Nothing is recorded at a park. The profiler's thread looks now and then at who is parked, so the
 * cost and the file's size follow the rate and not the number of parks, and a wait counts while it
 * is still open.
 *
 * With many tasks, a look takes every so many slots of the task table, and each fiber that it finds
 * parked stands for a whole lap.
 */
#include "inspect/prof/parked.h"

#include "probes/codes.h"
#include "xtc/sched/registry.h"

enum {
    PARKED_TASKS_PER_LOOK = 128,
    PARKED_SLOTS_PER_LOOK = 4096,
    /* A look that is later than this many periods makes longer samples instead of more. */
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
    X(future, XTC__WHY_FUTURE)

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

/* Odd, so that two kinds of process that were spawned in turn are both in each look. */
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
    stride = n_tasks / PARKED_TASKS_PER_LOOK;
    stride = stride > n_slots / PARKED_SLOTS_PER_LOOK ? stride : n_slots / PARKED_SLOTS_PER_LOOK;
    return (stride + (stride != 0)) | 1;
}

/*
 * A pinned fiber is PARKED some instructions before it has left its stack. Once its loop has
 * another task, only the saving of its registers is left. If its thread is preempted just then,
 * this sample has a wrong chain, read from the right stack.
 */
static bool parked_has_left(const struct xtc__task *task) {
    const struct xtc_loop *loop = XTC_LOAD(&task->loop, RELAXED);

    for (unsigned turn = 0; turn < PARKED_SWITCH_SPINS; turn++) {
        bool has_left = XTC_LOAD(&loop->current, RELAXED) != task;

        xtc__real_seam.relax(0);
        if (has_left) {
            return true;
        }
    }
    return false;
}

/* With its word locked, so that it stays parked. */
__attribute__((no_sanitize("thread"))) static bool parked_read(const struct xtc__task *task,
                                                               struct xtc__capture *capture) {
    uint8_t why = XTC_LOAD(&task->park_reason, RELAXED);

    if (why == 0 || !parked_has_left(task)) {
        return false;
    }
    capture->leaf = (uintptr_t)parked_leaves[why];
    /* One that hibernates has no stack, and is shown in the function where it will go on. */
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

void xtc__parked_look(struct xtc__parked_scan *scan, uint32_t n_periods,
                      struct xtc__output *output) {
    struct xtc__capture *capture = scan->capture;
    uint32_t n_slots = xtc__slots_count(XTC__SLOTS_TASKS);

    if (scan->look == scan->stride) {
        scan->stride = parked_stride(n_slots);
        scan->look = 0;
    }
    capture->n_copies = n_periods <= PARKED_COPIES_MAX && scan->stride == 1 ? n_periods : 1;
    capture->period_ns = scan->period_ns * scan->stride * (n_periods / capture->n_copies);
    capture->time_ns = xtc__real_seam.clock_mono();
    capture->cpu = 0;
    for (uint32_t index = scan->look++; index < n_slots; index += scan->stride) {
        struct xtc__task *task = xtc__slot_at(XTC__SLOTS_TASKS, XTC__TASK_SLOT_BYTES, index);

        if (task != NULL && xtc__parked_capture(task, capture)) {
            xtc__output_add(output, capture);
        }
    }
}
