/* A process: a fiber's task, and after it in the same slot all that makes it a process. */
#ifndef XTC_PROC_PROC_H
#define XTC_PROC_PROC_H

#include "xtc/proc/mailbox.h"
#include "xtc/sched/fiber.h"

XTC_BEGIN_DECLS

/* What few processes have. It is made on demand, and guarded by the mailbox's lock. */
struct xtc__proc_extra {
    size_t watermark_depth;
    void (*watermark_fn)(xtc_pid_t self, size_t depth, size_t cap, void *user);
    void *watermark_user;
    char *long_name;
};

/* Other kinds of task use the same slots but never touch this part, so its lock stays a lock. */
struct xtc__proc {
    struct xtc__task task;
    struct xtc__mailbox mailbox;

    xtc__spinlock_t relations_lock;
    bool started;        /* the owner's */
    bool is_serving;     /* under the mailbox's lock: it is a server, and is past its `init` */
    bool refuses_casts;  /* under the mailbox's lock: it has been asked to stop, or is ending */
    bool kill_was_asked; /* under the mailbox's lock; fixed once it is killed */
    bool is_past_start;  /* under the mailbox's lock: its supervisor did not wait for it */
    bool traps_exits;    /* under the relations lock, as is the next */
    /*
     * The owner's. So many messages at the front of its own list, up to `last_for_server`, are
     * known to be calls, casts or stops. A receive in a server's callback starts after them.
     */
    uint32_t n_for_server;
    struct xtc__block *last_for_server;
    struct xtc__relation_end *relations; /* also atomic */
    struct xtc__proc_extra *extra;
    char short_name[32]; /* under the mailbox's lock; unused beside a long name */
};

static inline struct xtc__proc *xtc__proc_of(struct xtc__task *task) {
    return (struct xtc__proc *)(void *)task;
}

/* The slot of a pid, which may be stale. */
static inline struct xtc__proc *xtc__proc_find(xtc_pid_t pid) {
    return xtc__proc_of(xtc__task_find(pid));
}

/* The calling process, or NULL. */
static inline struct xtc__proc *xtc__proc_self(void) {
    struct xtc__task *task = xtc__current();

    return XTC_LIKELY(task != NULL && task->kind == XTC__TASK_PROC) ? xtc__proc_of(task) : NULL;
}

/* Locks the mailbox if `pid` is live, and gives the state word to unlock it with. */
bool xtc__proc_lock_live(struct xtc__proc *proc, xtc_pid_t pid, uint64_t *state);

/* For the process itself. */
static inline uint64_t xtc__proc_lock_own(struct xtc__proc *self) {
    return xtc__state_lock(&self->task.state);
}

static inline void xtc__proc_unlock(struct xtc__proc *proc, uint64_t state) {
    xtc__state_unlock(&proc->task.state, state);
}

/* For the process itself, or under the mailbox's lock. */
static inline const char *xtc__proc_name(const struct xtc__proc *proc) {
    return proc->extra != NULL && proc->extra->long_name != NULL ? proc->extra->long_name
                                                                 : proc->short_name;
}

/* In a public call that is never inlined: an address within the instruction that called it. */
#define XTC__CALL_SITE() ((uintptr_t)__builtin_return_address(0) - 1)

/* The public spawns, for a call that spawns on behalf of its own caller. */
int xtc__proc_spawn_at(uintptr_t site, xtc_loop_t *loop, xtc_proc_fn fn, void *arg,
                       const xtc_proc_opts_t *opts, xtc_pid_t *out);
int xtc__proc_spawn_monitor_at(uintptr_t site, xtc_loop_t *loop, xtc_proc_fn fn, void *arg,
                               const xtc_proc_opts_t *opts, xtc_pid_t *out);

/* Each sets the error of `call` and returns XTC_E_INVAL. */
int xtc__fail_not_proc(const char *call);
int xtc__fail_dead(const char *call, xtc_pid_t pid);

/* The next three are for the process itself, or for its spawner before the mailbox opens. */

/* NULL means XTC_E_NOMEM, as an error of `call`. */
struct xtc__proc_extra *xtc__proc_get_extra(const char *call, struct xtc__proc *proc);
int xtc__proc_rename(const char *call, struct xtc__proc *proc, const char *name);

/* Only while the mailbox is closed. */
void xtc__proc_free_extra(struct xtc__proc *proc);

/* Parts of the class of processes (xtc__fiber_class). */
void xtc__proc_describe(const struct xtc__task *task, char *line, size_t cap);
void xtc__proc_ended(struct xtc__task *task);

/* The rest is in recv.c, and for the process itself. */

/* Whether a receive would find a message. */
bool xtc__proc_has_mail(struct xtc__proc *self);

/* The `has_mail` of a wait that mail also ends: whether that may have become true. */
bool xtc__proc_mail_has_come(const struct xtc__waiter *waiter);

/* On the new stack, waits until there is mail. */
void xtc__proc_end_hibernation(struct xtc__proc *proc);

XTC_END_DECLS

#endif
