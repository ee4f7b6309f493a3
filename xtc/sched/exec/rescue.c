#include "xtc/sched/exec/rescue.h"

#include "xtc/sched/exec/idle.h"
#include "xtc/sched/exec/worker.h"
#include "xtc/sched/polling.h"

enum {
    /* A loop counts as held once its batch has lasted this long, ten times what a batch aims at. */
    RESCUE_HELD_NS = XTC_CAPACITY(1000000, 2000),
    /* If two loops stand by, one of them can go to work without waking a replacement. */
    RESCUE_STANDBY_MAX = 2,
};

/* Whether any loop has been rescuable. If none has, the loops need not scan their peers. */
static bool rescue_is_in_use(const struct xtc_exec *exec) {
    return XTC_LOAD(&exec->uses_rescue, SEQ_CST);
}

/* Whether any loop stays rescuable beyond `after_ns`. */
static bool rescue_is_wanted(const struct xtc_exec *exec, int64_t after_ns) {
    for (int i = 0; i < exec->n_loops; i++) {
        if (XTC_LOAD(&exec->loops[i].rescuable_until_ns, SEQ_CST) > after_ns) {
            return true;
        }
    }
    return false;
}

void xtc__rescue_begin_work(struct xtc_loop *loop) {
    struct xtc_exec *exec = loop->exec;

    if (!rescue_is_in_use(exec)) {
        return;
    }
    if (XTC_LOAD(&loop->shared_timers.wheel.earliest_ns, RELAXED) != XTC_NEVER ||
        (loop->polling.is_shared && xtc__polling_is_pending(loop))) {
        XTC_STORE(&loop->rescuable_until_ns, XTC_NEVER, SEQ_CST);
    }
    /* This loop may also have been the last one that stood by for another. */
    if (XTC_LOAD(&exec->n_standing_by, SEQ_CST) == 0 && rescue_is_wanted(exec, XTC_NEVER - 1)) {
        xtc__loop_wake_peer(loop);
    }
}

bool xtc__rescue_begin_sleep(struct xtc_loop *loop, int64_t now_ns) {
    struct xtc_exec *exec = loop->exec;

    if (!rescue_is_in_use(exec)) {
        return false;
    }
    if (XTC_LOAD(&loop->rescuable_until_ns, SEQ_CST) == XTC_NEVER) {
        XTC_STORE(&loop->rescuable_until_ns, now_ns + XTC__RESCUE_INTERVAL_NS, SEQ_CST);
    }
    if (XTC_LOAD(&exec->n_standing_by, SEQ_CST) >= RESCUE_STANDBY_MAX ||
        !rescue_is_wanted(exec, now_ns)) {
        return false;
    }
    (void)XTC_FETCH_ADD(&exec->n_standing_by, 1, SEQ_CST);
    return true;
}

void xtc__rescue_stand_down(struct xtc_loop *loop) {
    XTC_ASSERT(XTC_PEEK(&loop->exec->n_standing_by) > 0);
    (void)XTC_FETCH_SUB(&loop->exec->n_standing_by, 1, SEQ_CST);
}

/* The loads here are only hints. It does no harm to serve a loop that is not held. */
static bool rescue_is_held(const struct xtc_loop *loop, int64_t now_ns) {
    return XTC_LOAD(&loop->rescuable_until_ns, RELAXED) == XTC_NEVER &&
           !XTC_LOAD(&loop->is_idle, RELAXED) &&
           now_ns - XTC_PEEK(&loop->batch_ns) >= RESCUE_HELD_NS;
}

void xtc__rescue_held_peers(struct xtc_loop *loop, int64_t now_ns) {
    struct xtc_exec *exec = loop->exec;

    if (!rescue_is_in_use(exec) || now_ns < loop->worker->next_rescue_ns ||
        XTC_LOAD(&exec->status, RELAXED) != XTC__EXEC_RUNNING) {
        return;
    }
    loop->worker->next_rescue_ns = now_ns + RESCUE_HELD_NS;
    for (struct xtc_loop *peer = exec->loops; peer < exec->loops + exec->n_loops; peer++) {
        if (peer != loop && rescue_is_held(peer, now_ns)) {
            xtc__polling_visit(peer); /* first, so that ready I/O wins over its timeout */
            xtc__timers_fire_shared(peer, now_ns);
        }
    }
}
