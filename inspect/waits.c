#include "inspect/waits.h"

#include "xtc/lock/lock.h"
#include "xtc/lock/lockmgr/sleep.h"
#include "xtc/sup/svr/call.h"

static void waits_name_task(xtc_proc_detail_t *out, xtc_waits_for_t what, xtc_pid_t other) {
    out->waits_for = what;
    out->wait_object = other;
    out->blockers[0] = other;
    out->n_blockers = what != XTC_WAITS_DEFERRED;
}

/* A receive says that it wants mail. A call has the same reason, and does not. */
static void waits_read_mailbox(const struct xtc__task *task, uint64_t state,
                               xtc_proc_detail_t *out) {
    out->waits_for = XTC_WAITS_MESSAGE;
    if ((state & XTC__MAIL_WANTED) == 0 && task->fiber != NULL) {
        bool is_saved;
        xtc_pid_t server =
            xtc__call_server((const struct xtc__call_record *)task->fiber->wait_source, &is_saved);

        waits_name_task(out, is_saved ? XTC_WAITS_DEFERRED : XTC_WAITS_REPLY, server);
    }
}

static bool waits_read_sleep(const struct xtc__sleep_label *label, xtc_proc_detail_t *out) {
    static const xtc_waits_for_t locks[] = {[XTC__LOCK_AMUTEX] = XTC_WAITS_MUTEX,
                                            [XTC__LOCK_ARWLOCK] = XTC_WAITS_RWLOCK,
                                            [XTC__LOCK_LWLOCK] = XTC_WAITS_LWLOCK,
                                            [XTC__LOCK_LOCKMGR] = XTC_WAITS_LOCKMGR};
    int count;

    out->wait_object = label->object;
    if (label->lock_kind == 0) {
        out->waits_for = label->why == XTC__WHY_FUTURE ? XTC_WAITS_FUTURE : XTC_WAITS_SYNC;
        return true;
    }
    out->waits_for = locks[label->lock_kind];
    count = label->lock_kind == XTC__LOCK_LOCKMGR
                ? xtc__lm_peek_blockers(label, out->blockers, XTC_BLOCKERS_MAX)
                : xtc__lock_peek_holders((struct xtc__lock *)label->lock, out->blockers,
                                         XTC_BLOCKERS_MAX);
    /* One that has just been handed the lock is among its holders, and about to be woken. */
    for (int i = 0; i < count; i++) {
        if (out->blockers[i] != out->info.pid || label->lock_kind == XTC__LOCK_LOCKMGR) {
            out->blockers[out->n_blockers++] = out->blockers[i];
        }
    }
    return count >= 0;
}

static bool waits_read_source(const struct xtc__task *task, xtc_proc_detail_t *out) {
    uintptr_t source = task->fiber->wait_source;

    if (task->park_object == 0) {
        out->waits_for = XTC_WAITS_FUTURE;
    } else if ((source & XTC__SOURCE_TASK) != 0) {
        waits_name_task(out, task->park_why == XTC__WHY_SYNC ? XTC_WAITS_ROOM : XTC_WAITS_EXIT,
                        source & ~XTC__SOURCE_TASK);
    } else {
        return waits_read_sleep((const struct xtc__sleep_label *)source, out);
    }
    return true;
}

bool xtc__waits_read(const struct xtc__task *task, uint64_t state, xtc_proc_detail_t *out) {
    out->has_timeout = xtc__timer_is_armed(&task->timer);
    switch (task->park_why) {
    case 0:
        out->waits_for = XTC_WAITS_WAKE;
        if (task->locals != NULL && task->locals->watched_fd != 0) {
            out->waits_for = XTC_WAITS_FD;
            out->wait_object = (uint64_t)task->locals->watched_fd - 1;
        }
        return true;
    case XTC__WHY_MAILBOX:
        waits_read_mailbox(task, state, out);
        return true;
    case XTC__WHY_SLEEP:
        out->waits_for = XTC_WAITS_SLEEP;
        return true;
    case XTC__WHY_FD:
        out->waits_for = XTC_WAITS_FD;
        out->wait_object = task->park_object;
        return true;
    case XTC__WHY_AIO:
        out->waits_for = XTC_WAITS_FILE;
        return true;
    case XTC__WHY_BLOCKING:
        out->waits_for = XTC_WAITS_POOL;
        return true;
    default:
        return waits_read_source(task, out);
    }
}
