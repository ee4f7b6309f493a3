/* The end of a process: exits, kills, masks and hooks. */
#include <string.h>
#include <xtc_orc.h>

#include "probes/probes.h"
#include "xtc/base/report.h"
#include "xtc/proc/proc.h"
#include "xtc/proc/relation.h"
#include "xtc/sched/locals.h"
#include "xtc/sched/record/history.h"

XTC_COLD static void exit_report(struct xtc__proc *self) {
    const struct xtc__task *task = &self->task;
    const char *name = xtc__proc_name(self);
    const struct xtc__error *error = task->fiber != NULL ? &task->fiber->error : NULL;
    bool has_cause = !xtc__exits_by_kill(task) && error != NULL && error->call != NULL &&
                     error->code == task->exit_reason;

    /*
     * A kill that the program asked for is not reported, whether of one process or of a whole loop.
     */
    if ((xtc__exits_by_kill(task) && self->kill_was_asked) ||
        (xtc__fiber_loop_is_finishing(task) && task->exit_reason == XTC_E_ABORTED)) {
        return;
    }
    /* An orderly shutdown is not reported. A supervisor that gives up has already reported why. */
    if (task->exit_reason == XTC_EXIT_SHUTDOWN ||
        (task->exit_reason == XTC_EXIT_GAVE_UP && !xtc__exits_by_kill(task))) {
        return;
    }
    if (xtc__history_wants()) {
        xtc__history->crashed(&self->task);
    }
    xtc__report("process %" PRIu64 "%s%s%s %s with reason %d%s%s", task->id,
                name[0] != '\0' ? " (" : "", name, name[0] != '\0' ? ")" : "",
                xtc__exits_by_kill(task) ? "was killed" : "exited", task->exit_reason,
                has_cause ? ": " : "", has_cause ? xtc_last_error() : "");
}

XTC_PROBE_SITE void xtc__proc_ended(struct xtc__task *task) {
    struct xtc__proc *self = xtc__proc_of(task);
    int reason = task->exit_reason;

    XTC_PROBE(PROC_EXIT, task->id, reason);
    if (xtc__recorder_wants(XTC_TAIL_ALL)) {
        xtc__recorder_add_exit(task->id, reason, xtc__proc_name(self));
    }
    if (XTC_UNLIKELY(reason != 0)) {
        exit_report(self);
    }
    xtc__mailbox_close(task, &self->mailbox);
    if (XTC_UNLIKELY(XTC_PEEK(&self->counted_site) != 0)) {
        xtc__history->ended(task);
    }
    if (XTC_LOAD(&self->relations, ACQUIRE) != NULL) {
        enum xtc_down_kind kind = reason != 0 ? XTC_DOWN_KIND_EXIT : XTC_DOWN_KIND_CLEAN;

        xtc__relations_announce(self, xtc__exits_by_kill(task) ? XTC_DOWN_KIND_KILLED : kind,
                                reason);
    }
    if (XTC_UNLIKELY(self->extra != NULL)) {
        xtc__proc_free_extra(self);
    }
}

int xtc_exit_self(int reason) {
    struct xtc__proc *self = xtc__proc_self();

    if (self == NULL || self->task.fiber == NULL) {
        return xtc__fail_not_proc(__func__);
    }
    xtc__fiber_exit(&self->task, reason);
}

int xtc_exit_because(int reason, const char *cause) {
    struct xtc__proc *self = xtc__proc_self();
    struct xtc__error *error;

    if (self == NULL || self->task.fiber == NULL) {
        return xtc__fail_not_proc(__func__);
    }
    if (cause != NULL) {
        size_t length = strnlen(cause, sizeof error->text - 1);

        error = &self->task.fiber->error;
        memmove(error->text, cause, length); /* `cause` may be xtc_last_error() */
        error->text[length] = '\0';
        error->call = __func__;
        error->cause = NULL;
        error->code = reason;
        error->errnum = 0;
    }
    xtc__fiber_exit(&self->task, reason);
}

XTC_PROBE_SITE bool xtc__proc_kill(xtc_pid_t pid, uint64_t kill) {
    struct xtc__proc *target = xtc__proc_find(pid);
    uint64_t state;

    if (target == NULL || !xtc__proc_lock_live(target, pid, &state)) {
        return false;
    }
    if ((state & XTC__STATE_KILLED) == 0) {
        target->kill_was_asked = true;
    }
    xtc__proc_unlock(target, state);
    XTC_PROBE(PROC_KILL, pid, xtc__state_reason(kill));
    (void)xtc__task_wake(&target->task, pid, kill);
    return true;
}

int xtc_exit_pid(xtc_pid_t pid, int reason) {
    return xtc__proc_kill(pid, xtc__state_kill(reason)) ? XTC_OK : xtc__fail_dead(__func__, pid);
}

int xtc_mask_enter(void) {
    struct xtc__proc *self = xtc__proc_self();

    if (self == NULL) {
        return xtc__fail_not_proc(__func__);
    }
    if (self->task.mask_depth == UINT16_MAX) {
        return xtc__fail_with(XTC_E_RANGE, __func__, "masks nest at most %" PRIu64 " deep",
                              UINT16_MAX, 0);
    }
    self->task.mask_depth++;
    return XTC_OK;
}

int xtc_mask_leave(void) {
    struct xtc__proc *self = xtc__proc_self();

    if (self == NULL || self->task.mask_depth == 0) {
        return xtc__fail(XTC_E_INVAL, __func__, "the caller is not a masked process");
    }
    self->task.mask_depth--;
    if (XTC_UNLIKELY(xtc__time_limit_of(&self->task).mask_level > xtc__mask_level(&self->task))) {
        xtc__locals_unmask_deadlines(&self->task);
    }
    return xtc__kill_is_due(&self->task) ? xtc__kill_deliver(__func__, &self->task) : XTC_OK;
}

int xtc_proc_unwind_on_kill(int enabled) {
    struct xtc__proc *self = xtc__proc_self();

    if (self == NULL) {
        return xtc__fail_not_proc(__func__);
    }
    self->task.unwinds = enabled != 0;
    return XTC_OK;
}

int xtc_proc_unwinds(void) {
    const struct xtc__proc *self = xtc__proc_self();

    return self != NULL && self->task.unwinds;
}

int xtc_proc_killed(int *reason) {
    const struct xtc__proc *self = xtc__proc_self();
    uint64_t state = self != NULL ? XTC_LOAD(&self->task.state, ACQUIRE) : 0;

    if ((state & XTC__STATE_KILLED) == 0) {
        return 0;
    }
    if (reason != NULL) {
        *reason = xtc__state_reason(state);
    }
    return 1;
}

int xtc_proc_at_exit(void (*fn)(void *arg), void *arg) {
    struct xtc__proc *self = xtc__proc_self();

    if (self == NULL) {
        return xtc__fail_not_proc(__func__);
    }
    return xtc__exit_hook_add(__func__, &self->task, fn, arg, false);
}
