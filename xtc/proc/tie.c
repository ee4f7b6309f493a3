#include "xtc/proc/tie.h"

static void tie_on_exit(struct xtc__exit_link *link) {
    struct xtc__tie *tie = XTC_CONTAINER_OF(link, struct xtc__tie, link);

    tie->ops->on_owners_end(tie);
}

/* Returns the process with its mailbox locked, or NULL if it has ended. */
static struct xtc__proc *tie_lock_owner(xtc_pid_t pid, uint64_t *state) {
    struct xtc__proc *proc = xtc__proc_find(pid);

    if (proc != NULL && !xtc__proc_lock_live(proc, pid, state)) {
        /* Acquire: pairs with the unlock that closed the mailbox. */
        (void)XTC_LOAD(&proc->task.state, ACQUIRE);
        return NULL;
    }
    return proc;
}

bool xtc__tie_bind(struct xtc__tie *tie, const struct xtc__tie_ops *ops, xtc_pid_t owner,
                   uint64_t token) {
    uint64_t state = 0;
    struct xtc__proc *proc = tie_lock_owner(owner, &state);

    tie->ops = ops;
    tie->owner = proc != NULL ? owner : XTC_PID_NONE;
    tie->token = token;
    if (proc == NULL) {
        return false;
    }
    xtc__mailbox_add_exit_waiter(&proc->mailbox, &tie->link, tie_on_exit);
    xtc__proc_unlock(proc, state);
    return true;
}

bool xtc__tie_release(struct xtc__tie *tie) {
    uint64_t state = 0;
    struct xtc__proc *proc = tie_lock_owner(tie->owner, &state);

    if (proc == NULL) {
        return tie->owner == XTC_PID_NONE;
    }
    xtc__exit_waiter_remove(&tie->link);
    xtc__proc_unlock(proc, state);
    tie->owner = XTC_PID_NONE;
    return true;
}

/*
 * Returns the token of the caller's newest tie that is newer than `mark` and has these `*ops`. If
 * `*ops` is NULL, any tie that can be disowned will do, and `*ops` is set.
 */
static uint64_t tie_find(const struct xtc__tie *mark, const struct xtc__tie_ops **ops) {
    struct xtc__proc *self = xtc__proc_self();
    uint64_t state = xtc__proc_lock_own(self);
    uint64_t token = 0;

    for (const struct xtc__exit_link *link = self->mailbox.exit_waiters;
         link != NULL && token == 0 && (mark == NULL || link != &mark->link); link = link->next) {
        const struct xtc__tie *tie = (const struct xtc__tie *)link;

        if (link->on_exit == tie_on_exit && tie->token != 0 &&
            (*ops != NULL ? tie->ops == *ops : tie->ops->disown != NULL)) {
            token = tie->token;
            *ops = tie->ops;
        }
    }
    xtc__proc_unlock(self, state);
    return token;
}

uint64_t xtc__ties_newest(const struct xtc__tie_ops *ops) {
    return tie_find(NULL, &ops);
}

void xtc__ties_disown_since(const struct xtc__tie *mark) {
    for (;;) {
        const struct xtc__tie_ops *ops = NULL;
        uint64_t token = tie_find(mark, &ops);

        if (token == 0) {
            return;
        }
        ops->disown(token);
    }
}
