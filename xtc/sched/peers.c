#include "xtc/sched/peers.h"

#include "xtc/base/error.h"
#include "xtc/sched/polling.h"

bool xtc__loop_wake(struct xtc_loop *loop) {
    uint32_t how;

    if (XTC_UNLIKELY(loop->seam != xtc__this_seam()) && !xtc__seam_may_touch(loop->seam)) {
        return false;
    }
    how = XTC_LOAD(&loop->sleeping, SEQ_CST);
    how = XTC_LIKELY(how == XTC__AWAKE) ? how : XTC_SWAP(&loop->sleeping, XTC__AWAKE, SEQ_CST);
    if (how == XTC__SLEEP_ON_FUTEX) {
        loop->seam->futex_wake(&loop->sleeping);
    } else if (how == XTC__SLEEP_ON_POLLER) {
        xtc__polling_wake(loop);
    }
    return how != XTC__AWAKE;
}

void xtc__loop_wake_peer(struct xtc_loop *loop) {
    struct xtc_exec *exec = loop->exec;

    for (int step = 1; step < exec->n_loops; step++) {
        if (xtc__loop_wake(&exec->loops[(loop->index + step) % exec->n_loops])) {
            return;
        }
    }
}

void xtc__loop_find_searcher(struct xtc_loop *busy) {
    struct xtc_exec *exec = busy->exec;

    if (XTC_LOAD(&exec->n_with_surplus, SEQ_CST) > 0 && !XTC_LOAD(&exec->has_searcher, SEQ_CST)) {
        xtc__loop_wake_peer(busy);
    }
}

bool xtc__loop_announce_surplus(struct xtc_loop *loop) {
    if (XTC_LOAD(&loop->has_surplus, SEQ_CST)) {
        return false;
    }
    /* The count goes up first, so that it is never below the number of flags that are set. */
    (void)XTC_FETCH_ADD(&loop->exec->n_with_surplus, 1, SEQ_CST);
    if (XTC_SWAP(&loop->has_surplus, true, SEQ_CST)) {
        (void)XTC_FETCH_SUB(&loop->exec->n_with_surplus, 1, SEQ_CST);
        return false;
    }
    xtc__loop_find_searcher(loop);
    return true;
}

void xtc__loop_mark_rescuable_slowly(struct xtc_loop *loop) {
    struct xtc_exec *exec = loop->exec;

    if (!XTC_LOAD(&exec->uses_rescue, SEQ_CST)) {
        XTC_STORE(&exec->uses_rescue, true, SEQ_CST);
    }
    XTC_STORE(&loop->rescuable_until_ns, XTC_NEVER, SEQ_CST);
    if (XTC_LOAD(&exec->n_standing_by, SEQ_CST) == 0) {
        xtc__loop_wake_peer(loop);
    }
}

static void exec_wake_all(struct xtc_exec *exec) {
    for (int i = 0; i < exec->n_loops; i++) {
        (void)xtc__loop_wake(&exec->loops[i]);
    }
}

void xtc__exec_add_keep_alive(struct xtc_exec *exec) {
    (void)XTC_FETCH_ADD(&exec->n_keep_alives, 1, SEQ_CST);
}

/* The sleep handshake needs this change to be sequentially consistent. */
void xtc__exec_drop_keep_alive(struct xtc_exec *exec) {
    int n_before = XTC_FETCH_SUB(&exec->n_keep_alives, 1, SEQ_CST);

    XTC_ASSERT(n_before > 0);
    if (n_before == 1) {
        exec_wake_all(exec);
    }
}

/* The sleep handshake needs the change to `ending` to be sequentially consistent. */
void xtc__exec_end(struct xtc_exec *exec, unsigned why) {
    if (XTC_FETCH_OR(&exec->ending, why, SEQ_CST) == 0) {
        exec_wake_all(exec);
    }
}

int xtc__exec_fail_closed(const char *call, const struct xtc_exec *exec) {
    switch (XTC_LOAD(&exec->status, RELAXED)) {
    case XTC__EXEC_RUNNING:
        return xtc__fail(XTC_E_INVAL, call, "the loop is running");
    case XTC__EXEC_INHERITED:
        return xtc__fail(XTC_E_INVAL, call, "the loop is from before a fork; make a new one");
    default:
        return xtc__fail(XTC_E_INVAL, call, "the loop is finishing or has finished");
    }
}
