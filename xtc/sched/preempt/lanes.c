#include "xtc/sched/preempt/lanes.h"

#include <errno.h>
#include <stdlib.h>

#include "xtc/base/error.h"
#include "xtc/sched/preempt/preempt.h"

/*
 * A longer turn or latency is treated as this long, so that virtual times stay close enough
 * together to be compared when they wrap.
 */
#define LANE_SPAN_MAX_NS (3600 * XTC_SEC)

static uint64_t lane_virtual(const struct xtc_exec_class *lane, int64_t ns) {
    return (uint64_t)(ns < LANE_SPAN_MAX_NS ? ns : LANE_SPAN_MAX_NS) * XTC_EXEC_SHARES_MAX /
           (unsigned)lane->shares;
}

static int64_t lanes_charge(struct xtc_loop *loop) {
    struct xtc__lanes *lanes = loop->preemption->lanes;
    int64_t now_ns = loop->seam->clock_mono();

    if (lanes->running != NULL) {
        int64_t ran_ns = now_ns - lanes->running_since_ns;

        /* A turn costs something even on a clock that has not moved. */
        lanes->running->virtual_time += lane_virtual(lanes->running, ran_ns > 0 ? ran_ns : 1);
        lanes->running = NULL;
    }
    return now_ns;
}

void xtc__lanes_end_batch(struct xtc_loop *loop) {
    if (loop->preemption->lanes->running != NULL) {
        (void)lanes_charge(loop);
    }
}

/*
 * Whether a lane has a task to run. The default lane also has the migratable tasks, including one
 * that is in the middle of yielding and so is not queued yet.
 */
static bool lane_is_ready(const struct xtc_loop *loop, const struct xtc_exec_class *lane) {
    return lane->tasks.first != NULL ||
           (lane == loop->preemption->lanes->lanes &&
            (xtc__runq_n_stealable(loop) != 0 ||
             (loop->leaving != NULL && loop->leaving_how == XTC__LEAVE_YIELD)));
}

/*
 * Whether a lane has waited for longer than its latency, and may go out of turn. `lead` is how far
 * ahead its virtual time is. It may get ahead by only as much run time as its latency, so that the
 * shares still apply in the long run.
 */
static bool lane_is_overdue(const struct xtc_exec_class *lane, uint64_t lead, int64_t now_ns) {
    return lane->latency_ns != 0 && now_ns - lane->ready_since_ns >= lane->latency_ns &&
           lead <= lane_virtual(lane, lane->latency_ns);
}

static struct xtc_exec_class *lanes_choose(struct xtc_loop *loop, int64_t now_ns) {
    struct xtc__lanes *lanes = loop->preemption->lanes;
    struct xtc_exec_class *end = lanes->lanes + XTC_LOAD(&lanes->n_lanes, ACQUIRE);
    struct xtc_exec_class *behind = NULL;
    struct xtc_exec_class *overdue = NULL;

    for (struct xtc_exec_class *lane = lanes->lanes; lane < end; lane++) {
        if (!lane->has_joined || (int64_t)(lane->virtual_time - lanes->level) < 0) {
            lane->has_joined = true;
            lane->virtual_time = lanes->level;
        }
        if (!lane_is_ready(loop, lane)) {
            lane->ready_since_ns = -1;
            continue;
        }
        lane->ready_since_ns = lane->ready_since_ns < 0 ? now_ns : lane->ready_since_ns;
        if (behind == NULL || (int64_t)(lane->virtual_time - behind->virtual_time) < 0) {
            behind = lane;
        }
        if (overdue == NULL && lane_is_overdue(lane, lane->virtual_time - lanes->level, now_ns)) {
            overdue = lane;
        }
    }
    lanes->level = behind != NULL ? behind->virtual_time : lanes->level;
    return overdue != NULL ? overdue : behind;
}

static struct xtc__task *lanes_pop(struct xtc_loop *loop) {
    struct xtc__lanes *lanes = loop->preemption->lanes;
    int64_t now_ns = lanes_charge(loop);
    struct xtc_exec_class *lane;
    struct xtc__task *task;

    while ((task = xtc__fifo_pop(&loop->pinned)) != NULL) {
        xtc__fifo_push(&lanes->lanes[task->lane + 1].tasks, task);
        lanes->picker.n_queued++;
    }
    lane = lanes_choose(loop, now_ns);
    if (lane == NULL) {
        return NULL;
    }
    task = lane == lanes->lanes ? xtc__runq_pop_either(loop, &lane->tasks)
                                : xtc__fifo_pop(&lane->tasks);
    lanes->picker.n_queued -= task != NULL && !task->migratable;
    lane->ready_since_ns = -1;
    lanes->running = lane;
    lanes->running_since_ns = now_ns;
    return task;
}

void xtc__lanes_reset(struct xtc_loop *loop) {
    XTC_STORE(&loop->picker, NULL, RELAXED);
    XTC__ATOMIC(xtc__loop_set_slow_path(loop, XTC__SLOW_SHARED, loop->has_peers));
    if (loop->preemption->lanes != NULL) {
        XTC_STORE(&loop->preemption->lanes->n_lanes, 0, RELAXED);
        loop->preemption->lanes->level = 0;
        loop->preemption->lanes->running = NULL;
    }
}

/* Appends a lane. The caller holds the loop's `owned.lock`. */
static struct xtc_exec_class *lanes_add(struct xtc_loop *loop, int shares, int64_t latency_ns) {
    int n_lanes = XTC_LOAD(&loop->preemption->lanes->n_lanes, RELAXED);
    struct xtc_exec_class *lane = &loop->preemption->lanes->lanes[n_lanes];

    XTC_ASSERT(n_lanes <= XTC_EXEC_CLASSES_MAX && shares > 0);
    *lane =
        (struct xtc_exec_class){.ready_since_ns = -1, .latency_ns = latency_ns, .shares = shares};
    XTC_STORE(&loop->preemption->lanes->n_lanes, n_lanes + 1, RELEASE);
    return lane;
}

/*
 * Creates a lane, and the default lane too if this is the first. The caller holds the loop's
 * `owned.lock`. It sets no last error.
 */
static int lanes_create(struct xtc_loop *loop, int shares, int64_t latency_ns,
                        xtc_exec_class_t *out) {
    if (!loop->owned.open) {
        return XTC_E_INVAL;
    }
    if (loop->preemption->lanes == NULL &&
        (loop->preemption->lanes = calloc(1, sizeof *loop->preemption->lanes)) == NULL) {
        return XTC_E_NOMEM;
    }
    if (XTC_LOAD(&loop->preemption->lanes->n_lanes, RELAXED) > XTC_EXEC_CLASSES_MAX) {
        return XTC_E_RESOURCE;
    }
    if (XTC_LOAD(&loop->preemption->lanes->n_lanes, RELAXED) == 0) {
        loop->preemption->lanes->picker.pop = lanes_pop;
        (void)lanes_add(loop, XTC_EXEC_SHARES_DEFAULT, 0);
    }
    *out = lanes_add(loop, shares, latency_ns);
    /* The release pairs with the load in xtc__runq_picker(). */
    XTC_STORE(&loop->picker, &loop->preemption->lanes->picker, RELEASE);
    XTC__ATOMIC(xtc__loop_set_slow_path(loop, XTC__SLOW_SHARED, true));
    return XTC_OK;
}

int xtc_exec_class_create(xtc_loop_t *loop, int shares, int64_t latency_ns, xtc_exec_class_t *out) {
    int rc;

    if (loop == NULL || out == NULL || latency_ns < 0) {
        return xtc__fail(XTC_E_INVAL, __func__,
                         "the loop or the output is NULL, or the latency negative");
    }
    if (shares < 1 || shares > XTC_EXEC_SHARES_MAX) {
        return xtc__fail_with(XTC_E_INVAL, __func__,
                              "%" PRId64 " shares are not from 1 to %" PRIu64,
                              (uint64_t)(int64_t)shares, XTC_EXEC_SHARES_MAX);
    }
    xtc__spin_lock(&loop->owned.lock, XTC__RANK_OWNED);
    rc = lanes_create(loop, shares, latency_ns, out);
    xtc__spin_unlock(&loop->owned.lock, XTC__RANK_OWNED);
    switch (rc) {
    case XTC_E_INVAL:
        return xtc__exec_fail_closed(__func__, loop->exec);
    case XTC_E_NOMEM:
        return xtc__mem_fail(__func__, sizeof *loop->preemption->lanes, ENOMEM);
    case XTC_E_RESOURCE:
        return xtc__fail_with(rc, __func__, "a loop has at most %" PRIu64 " classes",
                              XTC_EXEC_CLASSES_MAX, 0);
    default:
        return rc;
    }
}

int xtc__lanes_join(const char *call, struct xtc__task *task, bool migratable,
                    xtc_exec_class_t cls) {
    struct xtc_loop *loop = XTC_PEEK(&task->loop);

    if (cls == NULL) {
        task->lane = XTC__LANE_DEFAULT;
        return XTC_OK;
    }
    if (xtc__runq_picker(loop) == NULL ||
        ((uintptr_t)cls - (uintptr_t)loop->preemption->lanes->lanes) / sizeof *cls >=
            (size_t)XTC_LOAD(&loop->preemption->lanes->n_lanes, ACQUIRE)) {
        return xtc__fail(XTC_E_INVAL, call, "the sched_class is not one of the process's loop");
    }
    if (migratable) {
        return xtc__fail(XTC_E_INVAL, call, "a migratable process cannot have a sched_class");
    }
    task->lane = (int8_t)(cls - loop->preemption->lanes->lanes - 1);
    return XTC_OK;
}
