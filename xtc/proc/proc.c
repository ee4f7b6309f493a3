/* A process's identity: its pid, its name and its scheduling class. */
#include "xtc/proc/proc.h"

#include <string.h>

#include "xtc/base/text.h"
#include "xtc/sched/preempt/lanes.h"

_Static_assert(sizeof(struct xtc__proc) <= XTC__TASK_SLOT_BYTES, "a process fits a task's slot");
_Static_assert(offsetof(struct xtc__proc, mailbox.own) % XTC_CACHE_LINE == 0,
               "the receiver's fields start a cache line");

xtc_pid_t xtc_self(void) {
    const struct xtc__proc *self = xtc__proc_self();

    return self != NULL ? self->task.id : XTC_PID_NONE;
}

bool xtc__proc_lock_live(struct xtc__proc *proc, xtc_pid_t pid, uint64_t *state) {
    xtc__runtime_enter();
    do {
        *state = xtc__state_unlocked(&proc->task.state, XTC_LOAD(&proc->task.state, RELAXED));
        if (!xtc__state_is_of(*state, pid) || (*state & XTC__STATE_MAIL_OPEN) == 0) {
            return false;
        }
    } while (!xtc__state_try_lock(&proc->task.state, *state));
    if (proc->mailbox.pid != pid) {
        xtc__proc_unlock(proc, *state); /* slot and generation match, but the pid's loop does not */
        return false;
    }
    xtc__tsan_acquire(&proc->task.state);
    return true;
}

XTC_COLD int xtc__fail_not_proc(const char *call) {
    return xtc__fail(XTC_E_INVAL, call, "the caller is not a process");
}

XTC_COLD int xtc__fail_dead(const char *call, xtc_pid_t pid) {
    return xtc__fail_with(XTC_E_INVAL, call, "no live process has the pid %" PRIu64, pid, 0);
}

struct xtc__proc_extra *xtc__proc_get_extra(const char *call, struct xtc__proc *proc) {
    if (proc->extra == NULL) {
        struct xtc__proc_extra *extra = xtc__alloc(call, sizeof *extra);

        if (extra != NULL) {
            uint64_t state = xtc__proc_lock_own(proc);

            *extra = (struct xtc__proc_extra){0};
            __atomic_signal_fence(__ATOMIC_SEQ_CST); /* a signal handler may read the name */
            proc->extra = extra;
            xtc__proc_unlock(proc, state);
        }
    }
    return proc->extra;
}

void xtc__proc_free_extra(struct xtc__proc *proc) {
    if (proc->extra != NULL) {
        xtc_free(proc->extra->long_name);
        xtc_free(proc->extra);
        proc->extra = NULL;
    }
}

int xtc__proc_rename(const char *call, struct xtc__proc *proc, const char *name) {
    size_t bytes = strnlen(name, XTC_PROC_NAME_MAX + 1) + 1;
    char *long_name = NULL;
    char *old_name = NULL;
    uint64_t state;

    xtc__runtime_enter();
    if (bytes > XTC_PROC_NAME_MAX + 1) {
        return xtc__fail_with(XTC_E_RANGE, call, "the name is longer than %" PRIu64 " bytes",
                              XTC_PROC_NAME_MAX, 0);
    }
    if (bytes > sizeof proc->short_name) {
        long_name = xtc__proc_get_extra(call, proc) != NULL ? xtc__alloc(call, bytes) : NULL;
        if (long_name == NULL) {
            return XTC_E_NOMEM;
        }
    }
    state = xtc__proc_lock_own(proc);
    memcpy(long_name != NULL ? long_name : proc->short_name, name, bytes);
    if (proc->extra != NULL) {
        old_name = proc->extra->long_name;
        proc->extra->long_name = long_name;
    }
    xtc__proc_unlock(proc, state);
    xtc_free(old_name);
    return XTC_OK;
}

int xtc_proc_set_name(const char *name) {
    struct xtc__proc *self = xtc__proc_self();

    if (self == NULL) {
        return xtc__fail_not_proc(__func__);
    }
    return xtc__proc_rename(__func__, self, name != NULL ? name : "");
}

int xtc_proc_set_class(xtc_exec_class_t cls) {
    struct xtc__proc *self = xtc__proc_self();

    if (self == NULL) {
        return xtc__fail_not_proc(__func__);
    }
    return xtc__lanes_join(__func__, &self->task, self->task.migratable, cls);
}

void xtc__proc_describe(const struct xtc__task *task, char *line, size_t cap) {
    const char *name = xtc__proc_name((const struct xtc__proc *)(const void *)task);

    xtc__text_add(line, cap, "process ");
    xtc__text_add_number(line, cap, task->id);
    if (name[0] != '\0') {
        xtc__text_add(line, cap, " (");
        xtc__text_add(line, cap, name);
        xtc__text_add(line, cap, ")");
    }
}
