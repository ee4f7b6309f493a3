/*
 * Snapshots of processes and loops: xtc_proc_info(), xtc_proc_name(), xtc_inspect_procs() and
 * xtc_inspect_loops(). A walk first copies everything, and then runs its callback with no lock
 * held.
 */
#include "inspect/snapshot.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <xtc_inspect.h>

#include "inspect/tasks.h"
#include "xtc/sched/record/observe.h"
#include "xtc/sched/registry.h"

int xtc__task_run_state(const struct xtc__task *task, uint64_t state) {
    if ((state & XTC__STATE_PARKED) != 0) {
        return XTC_PROC_PARKED;
    }
    return XTC_PEEK(&XTC_PEEK(&task->loop)->current) == task ? XTC_PROC_RUNNING
                                                             : XTC_PROC_SCHEDULED;
}

void xtc__loop_read_info(const struct xtc_loop *loop, xtc_loop_info_t *out) {
    *out = (xtc_loop_info_t){
        .loop_id = loop->index + 1,
        .n_procs = loop->owned.n_procs,
        .n_alive = loop->owned.n_alive,
        .tasks_run = XTC_LOAD(&loop->tasks_run, RELAXED),
        .steals = XTC_LOAD(&xtc__record_of(loop)->n_steals, RELAXED),
    };
}

void xtc__proc_read_info(const struct xtc__proc *proc, uint64_t state, xtc_proc_info_t *out) {
    const struct xtc__task *task = &proc->task;
    const struct xtc__mailbox *mailbox = &proc->mailbox;
    size_t n_saved = XTC_LOAD(&mailbox->n_saved, RELAXED);
    size_t depth = xtc__mailbox_depth(mailbox);

    *out = (xtc_proc_info_t){
        .pid = task->id,
        .run_state = xtc__task_run_state(task, state),
        .park_reason = (state & XTC__STATE_PARKED) != 0 ? (int)xtc__task_public_park_reason(task)
                                                        : XTC_PARK_NONE,
        .alive = 1,
        .kill_pending = (state & XTC__STATE_KILLED) != 0 && !XTC_LOAD(&task->exiting, RELAXED),
        .mbox_len = depth,
        .mbox_peak = mailbox->peak,
        .mbox_cap = mailbox->cap,
        .mbox_saved = n_saved < depth ? n_saved : depth,
        .mbox_recv_total = mailbox->n_accepted,
        .mbox_drop_total = mailbox->n_refused,
    };
}

/*
 * Locks the mailbox of a live process. If there is no such process, it sets the last error of
 * `call` and returns NULL, and the caller is to return XTC_E_NOTFOUND.
 */
static struct xtc__proc *snapshot_lock(const char *call, xtc_pid_t pid, uint64_t *state) {
    struct xtc__proc *proc = xtc__proc_find(pid);

    if (proc == NULL || !xtc__proc_lock_live(proc, pid, state)) {
        (void)xtc__fail_dead(call, pid);
        return NULL;
    }
    return proc;
}

int xtc_proc_info(xtc_pid_t pid, xtc_proc_info_t *out) {
    struct xtc__proc *proc;
    uint64_t state;

    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    proc = snapshot_lock(__func__, pid, &state);
    if (proc == NULL) {
        return XTC_E_NOTFOUND;
    }
    xtc__proc_read_info(proc, state, out);
    xtc__proc_unlock(proc, state);
    return XTC_OK;
}

int xtc_proc_name(xtc_pid_t pid, char *buf, size_t cap) {
    struct xtc__proc *proc;
    uint64_t state;
    size_t length;
    size_t copied;

    if (buf == NULL || cap == 0) {
        return xtc__fail(XTC_E_INVAL, __func__, "the buffer is NULL or empty");
    }
    buf[0] = '\0';
    proc = snapshot_lock(__func__, pid, &state);
    if (proc == NULL) {
        return XTC_E_NOTFOUND;
    }
    length = strlen(xtc__proc_name(proc));
    copied = length < cap ? length : cap - 1;
    memcpy(buf, xtc__proc_name(proc), copied);
    xtc__proc_unlock(proc, state);
    buf[copied] = '\0';
    if (copied < length) {
        return xtc__fail_with(XTC_E_RANGE, __func__,
                              "a name of %" PRIu64 " bytes does not fit a buffer of %" PRIu64,
                              length, cap);
    }
    return XTC_OK;
}

static struct xtc__snapshot *snapshot_loops(size_t *count) {
    struct xtc__snapshot *snapshot;

    xtc__registry_lock();
    *count = (size_t)xtc__registry.n_loops;
    snapshot = xtc__snapshot_allocate(*count);
    for (struct xtc_loop *loop = NULL; snapshot != NULL && (loop = xtc__registry_next(loop));) {
        xtc__spin_lock(&loop->owned.lock, XTC__RANK_OWNED);
        xtc__loop_read_info(loop, &snapshot->items[snapshot->count++].loop);
        xtc__spin_unlock(&loop->owned.lock, XTC__RANK_OWNED);
    }
    xtc__registry_unlock();
    return snapshot;
}

/* Walks the processes if `on_proc` is given, and the loops if `on_loop` is. */
static int snapshot_walk(const char *call, xtc_inspect_proc_fn on_proc, xtc_inspect_loop_fn on_loop,
                         void *user) {
    struct xtc__task *self = xtc__current_fiber();
    struct xtc__snapshot *snapshot;
    size_t count = 0;
    int n_visited = 0;

    if (on_proc == NULL && on_loop == NULL) {
        return xtc__fail(XTC_E_INVAL, call, "the callback is NULL");
    }
    snapshot = on_proc != NULL ? xtc__snapshot_procs(&count) : snapshot_loops(&count);
    if (snapshot == NULL) {
        return xtc__mem_fail(call, count * sizeof snapshot->items[0], ENOMEM);
    }
    xtc__cleanup_push(self, &snapshot->cleanup, free, snapshot);
    for (int stop = 0; stop == 0 && (size_t)n_visited < snapshot->count; n_visited++) {
        stop = on_proc != NULL ? on_proc(&snapshot->items[n_visited].proc, user)
                               : on_loop(&snapshot->items[n_visited].loop, user);
    }
    xtc__cleanup_pop(self, &snapshot->cleanup);
    free(snapshot);
    return n_visited;
}

int xtc_inspect_procs(xtc_inspect_proc_fn cb, void *user) {
    return snapshot_walk(__func__, cb, NULL, user);
}

int xtc_inspect_loops(xtc_inspect_loop_fn cb, void *user) {
    return snapshot_walk(__func__, NULL, cb, user);
}
