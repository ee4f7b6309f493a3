/* The calls that spawn a process. */
#include "probes/probes.h"
#include "xtc/proc/proc.h"
#include "xtc/proc/relation.h"
#include "xtc/sched/branches.h"
#include "xtc/sched/preempt/lanes.h"
#include "xtc/sched/record/history.h"

XTC_PROBE_SITE void xtc__proc_main(struct xtc__task *task) {
    struct xtc__proc *proc = xtc__proc_of(task);

    if (XTC_UNLIKELY(proc->started)) {
        xtc__proc_end_hibernation(proc);
    } else if (xtc__fiber_loop_is_finishing(task)) {
        xtc__fiber_exit(task, XTC_E_ABORTED);
    } else {
        proc->started = true;
        xtc__branch_note_turn(task);
        XTC_PROBE(PROC_START, task->id, (uintptr_t)task->id);
    }
    task->fn.proc(task->arg);
}

static void spawn_describe_supervisor(const struct xtc__task *task, xtc_proc_detail_t *out) {
    const struct xtc__proc_extra *extra = ((const struct xtc__proc *)(const void *)task)->extra;

    out->parent = extra != NULL ? extra->supervisor : XTC_PID_NONE;
}

static const struct xtc__fiber_class spawn_class = {
    .main = xtc__proc_main,
    .ended = xtc__proc_ended,
    .finish = xtc__task_reap,
    .describe = xtc__proc_describe,
    .describe_parent = spawn_describe_supervisor,
};

static const struct xtc__fiber_class spawn_migratable_class = {
    .main = xtc__proc_main,
    .ended = xtc__proc_ended,
    .finish = xtc__task_reap,
    .describe = xtc__proc_describe,
    .describe_parent = spawn_describe_supervisor,
    .may_change_thread = true,
};

static const xtc_proc_opts_t spawn_defaults;

static size_t spawn_mailbox_cap(const xtc_proc_opts_t *opts) {
    return opts->mailbox_cap != 0 ? opts->mailbox_cap : XTC_MAILBOX_DEFAULT_CAP;
}

static bool spawn_has_watermark(const xtc_proc_opts_t *opts) {
    return opts->mailbox_watermark_pct != 0 && opts->mailbox_watermark_fn != NULL;
}

static int spawn_set_watermark(const char *call, struct xtc__proc *proc,
                               const xtc_proc_opts_t *opts) {
    size_t cap = spawn_mailbox_cap(opts);
    size_t pct = (size_t)opts->mailbox_watermark_pct;
    struct xtc__proc_extra *extra;

    if (cap == XTC_MAILBOX_UNBOUNDED) {
        return xtc__fail(XTC_E_INVAL, call, "an unbounded mailbox cannot have a watermark");
    }
    extra = xtc__proc_get_extra(call, proc);
    if (extra == NULL) {
        return XTC_E_NOMEM;
    }
    extra->watermark_depth = cap / 100 * pct + (cap % 100 * pct + 99) / 100;
    extra->watermark_fn = opts->mailbox_watermark_fn;
    extra->watermark_user = opts->mailbox_watermark_user;
    return XTC_OK;
}

static int spawn_apply_opts(const char *call, struct xtc__proc *proc, const xtc_proc_opts_t *opts) {
    int rc;

    if (!XTC_RESERVED_IS_ZEROED(opts)) {
        return xtc__fail_reserved(call);
    }
    if (opts->mailbox_watermark_pct < 0 || opts->mailbox_watermark_pct > 100) {
        return xtc__fail(XTC_E_INVAL, call, "mailbox_watermark_pct is not from 0 to 100");
    }
    proc->task.migratable = opts->migratable != 0 && proc->task.home->has_peers;
    proc->task.fiber_class = opts->migratable != 0 ? &spawn_migratable_class : &spawn_class;
    proc->task.daemon = opts->daemon != 0;
    rc = xtc__lanes_join(call, &proc->task, opts->migratable != 0, opts->sched_class);
    if (rc == XTC_OK && opts->name != NULL) {
        rc = xtc__proc_rename(call, proc, opts->name);
    }
    return rc == XTC_OK && spawn_has_watermark(opts) ? spawn_set_watermark(call, proc, opts) : rc;
}

/* Sets up the part of a new task's slot that only a process uses. */
static inline struct xtc__proc *spawn_init(struct xtc__task *task, xtc_proc_fn fn, void *arg,
                                           uintptr_t site) {
    struct xtc__proc *proc = xtc__proc_of(task);

    task->fn.proc = fn;
    task->arg = arg;
    task->spawn_site = site;
    task->recv_limits = 0; /* an exit hook of the slot's last process may have set it */
    proc->traps_exits = false;
    proc->started = false;
    proc->is_serving = false;
    proc->refuses_casts = false;
    proc->kill_was_asked = false;
    proc->is_past_start = false;
    proc->n_for_server = 0;
    proc->short_name[0] = '\0';
    return proc;
}

/* Opens the mailbox and admits the process. If that fails, or `rc` is a failure, it frees it. */
XTC_INLINE int spawn_admit(const char *call, struct xtc__proc *proc, const xtc_proc_opts_t *opts,
                           int rc) {
    struct xtc__task *task = &proc->task;

    if (XTC_LIKELY(rc == XTC_OK)) {
        xtc__mailbox_open(task, &proc->mailbox, spawn_mailbox_cap(opts), spawn_has_watermark(opts));
        rc = xtc__task_admit(call, task);
        if (XTC_LIKELY(rc == XTC_OK)) {
            return XTC_OK;
        }
        xtc__mailbox_close(task, &proc->mailbox);
    }
    xtc__proc_free_extra(proc);
    xtc__fiber_free(task);
    return rc;
}

/* This is apart so that the usual start needs no stack frame. */
XTC_NOINLINE static void spawn_start_slowly(struct xtc__task *task, bool is_branch) {
    if (xtc__history_wants()) {
        xtc__history->spawned(task);
    }
    (is_branch ? xtc__branch_start : xtc__task_start)(task);
}

XTC_PROBE_SITE void xtc__proc_start(struct xtc__proc *child) {
    const struct xtc__proc *self = xtc__proc_self();
    xtc_pid_t parent = self != NULL ? self->task.id : XTC_PID_NONE;
    bool is_branch = xtc__branch_descend(self != NULL ? &self->task : NULL, &child->task);

    XTC_OPAQUE(parent);
    XTC_PROBE(PROC_SPAWN, child->task.id, parent);
    if (is_branch || xtc__history_wants()) {
        spawn_start_slowly(&child->task, is_branch);
    } else {
        xtc__task_start(&child->task);
    }
}

int xtc__proc_make_child(const char *call, uintptr_t site, xtc_loop_t *loop, xtc_proc_fn fn,
                         void *arg, const struct xtc__child_opts *opts, struct xtc__proc **out) {
    struct xtc__task *task;
    int rc =
        xtc__fiber_make(call, loop, XTC__TASK_PROC, opts->fiber_class, opts->stack_size, &task);

    if (XTC_UNLIKELY(rc != XTC_OK)) {
        return rc;
    }
    *out = spawn_init(task, fn, arg, site);
    task->daemon = opts->daemon;
    task->unwinds = true;
    task->scope = XTC__SCOPE_GROUP;
    return spawn_admit(call, *out, &spawn_defaults,
                       opts->name != NULL ? xtc__proc_rename(call, *out, opts->name) : XTC_OK);
}

struct spawn_origin {
    const char *call;
    uintptr_t site;
    /* A link or monitor of the caller's, or NULL; a successful spawn takes it over. */
    struct xtc__relation *relation;
    bool is_supervisor;
};

XTC_NOINLINE static int spawn_configure(const struct spawn_origin *origin, struct xtc__proc *child,
                                        const xtc_proc_opts_t *opts) {
    int rc = spawn_apply_opts(origin->call, child, opts);

    if (rc != XTC_OK || !origin->is_supervisor) {
        return rc;
    }
    if (xtc__proc_get_extra(origin->call, child) == NULL) {
        return XTC_E_NOMEM;
    }
    child->extra->supervisor = xtc_self();
    return XTC_OK;
}

static int spawn_proc(struct xtc_loop *loop, xtc_proc_fn fn, void *arg, const xtc_proc_opts_t *opts,
                      xtc_pid_t *out, const struct spawn_origin *origin) {
    const char *call = origin->call;
    struct xtc__task *task;
    struct xtc__proc *child;
    int rc;

    if (XTC_UNLIKELY(loop == NULL || fn == NULL)) {
        return xtc__fail(XTC_E_INVAL, call, "the loop or the function is NULL");
    }
    rc = xtc__fiber_make(call, loop, XTC__TASK_PROC, &spawn_class,
                         opts != NULL ? opts->stack_size : 0, &task);
    if (XTC_UNLIKELY(rc != XTC_OK)) {
        return rc;
    }
    child = spawn_init(task, fn, arg, origin->site);
    rc = opts == NULL ? spawn_admit(call, child, &spawn_defaults, XTC_OK)
                      : spawn_admit(call, child, opts, spawn_configure(origin, child, opts));
    if (XTC_UNLIKELY(rc != XTC_OK)) {
        return rc;
    }
    if (origin->relation != NULL) {
        xtc__relation_tie_child(origin->relation, xtc__proc_of(xtc__current()), child);
    }
    if (out != NULL) {
        *out = task->id;
    }
    xtc__proc_start(child);
    return XTC_OK;
}

XTC_NOINLINE int xtc_proc_spawn(xtc_loop_t *loop, xtc_proc_fn fn, void *arg,
                                const xtc_proc_opts_t *opts, xtc_pid_t *out) {
    return spawn_proc(loop, fn, arg, opts, out,
                      &(struct spawn_origin){__func__, XTC__CALL_SITE(), NULL, false});
}

int xtc__proc_spawn_at(uintptr_t site, xtc_loop_t *loop, xtc_proc_fn fn, void *arg,
                       const xtc_proc_opts_t *opts, xtc_pid_t *out) {
    return spawn_proc(loop, fn, arg, opts, out,
                      &(struct spawn_origin){"xtc_proc_spawn", site, NULL, false});
}

static int spawn_related(struct spawn_origin origin, enum xtc__relation_kind kind,
                         struct xtc_loop *loop, xtc_proc_fn fn, void *arg,
                         const xtc_proc_opts_t *opts, xtc_pid_t *out, uint64_t *ref) {
    const char *call = origin.call;
    struct xtc__relation *relation;
    int rc;

    if (xtc__proc_self() == NULL) {
        return xtc__fail_not_proc(call);
    }
    rc = xtc__relation_make(call, kind, &relation);
    if (rc != XTC_OK) {
        return rc;
    }
    if (ref != NULL) {
        *ref = relation->slot.token;
    }
    origin.relation = relation;
    rc = spawn_proc(loop, fn, arg, opts, out, &origin);
    if (rc != XTC_OK) {
        xtc__relation_free(relation);
    }
    return rc;
}

XTC_NOINLINE int xtc_proc_spawn_link(xtc_loop_t *loop, xtc_proc_fn fn, void *arg,
                                     const xtc_proc_opts_t *opts, xtc_pid_t *out) {
    return spawn_related((struct spawn_origin){.call = __func__, .site = XTC__CALL_SITE()},
                         XTC__RELATION_LINK, loop, fn, arg, opts, out, NULL);
}

XTC_NOINLINE int xtc_proc_spawn_monitor(xtc_loop_t *loop, xtc_proc_fn fn, void *arg,
                                        const xtc_proc_opts_t *opts, xtc_pid_t *out,
                                        uint64_t *ref) {
    return spawn_related((struct spawn_origin){.call = __func__, .site = XTC__CALL_SITE()},
                         XTC__RELATION_MONITOR, loop, fn, arg, opts, out, ref);
}

int xtc__proc_spawn_supervised(uintptr_t site, xtc_loop_t *loop, xtc_proc_fn fn, void *arg,
                               const xtc_proc_opts_t *opts, xtc_pid_t *out) {
    return spawn_related((struct spawn_origin){"xtc_proc_spawn_monitor", site, NULL, true},
                         XTC__RELATION_MONITOR, loop, fn, arg, opts, out, NULL);
}
