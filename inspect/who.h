/* Noting which task did something, for a record that may outlast it. */
#ifndef XTC_INSPECT_WHO_H
#define XTC_INSPECT_WHO_H

#include <string.h>

#include "inspect/records.h"
#include "xtc/proc/proc.h"

/* Copies as much of a text as fits. */
static inline void xtc__copy_text(char *out, size_t cap, const char *text) {
    size_t length = strnlen(text, cap - 1);

    memcpy(out, text, length);
    out[length] = '\0';
}

/* `task` is NULL, or belongs to the calling thread, or the caller has locked its mailbox. */
static inline void xtc__who_is(const struct xtc__task *task, struct xtc__who *out) {
    out->pid = task != NULL ? task->id : 0;
    out->entry = task != NULL ? (uintptr_t)XTC_PEEK(&task->fn.proc) : 0;
    xtc__copy_text(out->name, sizeof out->name,
                   task != NULL && task->kind == XTC__TASK_PROC
                       ? xtc__proc_name((const struct xtc__proc *)(const void *)task)
                       : "");
}

/* Copies the name of any process, or "" if it has ended. It sets no last error. */
static inline void xtc__copy_name_of(xtc_pid_t pid, char *out, size_t cap) {
    struct xtc__proc *proc = xtc__proc_find(pid);
    uint64_t state;

    out[0] = '\0';
    if (proc != NULL && xtc__proc_lock_live(proc, pid, &state)) {
        xtc__copy_text(out, cap, xtc__proc_name(proc));
        xtc__proc_unlock(proc, state);
    }
}

#endif
