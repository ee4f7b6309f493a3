/* A process: the task of a fiber, followed in the same slot by a mailbox, links and a name. */
#ifndef XTC_PROC_PROC_H
#define XTC_PROC_PROC_H

#include "xtc/proc/mailbox.h"
#include "xtc/sched/fiber.h"

/*
 * Fields that few processes need. They are allocated on demand, and the mailbox's lock protects
 * them.
 */
struct xtc__proc_extra {
    size_t watermark_depth;
    void (*watermark_fn)(xtc_pid_t self, size_t depth, size_t cap, void *user);
    void *watermark_user;
    char *long_name;
    xtc_pid_t supervisor; /* for inspection; XTC_PID_NONE if it has none */
};

/*
 * Other kinds of task reuse the same slots, but never touch the fields after `task`. So
 * `relations_lock` can safely be taken through a stale pid.
 */
struct xtc__proc {
    struct xtc__task task;
    struct xtc__mailbox mailbox;

    xtc__spinlock_t relations_lock;
    bool started; /* it has begun to run; belongs to the task's owner */

    /* The mailbox's lock protects these four flags. */
    bool is_serving;     /* it is a server whose `init` has returned */
    bool refuses_casts;  /* it is a server that has been asked to stop, or is ending */
    bool kill_was_asked; /* its first kill came from xtc__proc_kill(); fixed once it is killed */
    bool is_past_start;  /* its supervisor did not wait for it to call xtc_sup_ready() */

    bool traps_exits;      /* protected by `relations_lock` */
    uint16_t counted_site; /* atomic: where the history counts it (inspect/history/sites.h), or 0 */
    /*
     * The first `n_for_server` messages of the `own` list, ending with `last_for_server`, are known
     * to be calls, casts or stops. A receive in a server's callback starts after them. Both fields
     * belong to the task's owner.
     */
    uint32_t n_for_server;
    struct xtc__block *last_for_server;
    struct xtc__relation_end *relations; /* changed under `relations_lock`; also read atomically */
    struct xtc__proc_extra *extra;
    char short_name[24]; /* protected by the mailbox's lock; unused if there is a long name */
};

static inline struct xtc__proc *xtc__proc_of(struct xtc__task *task) {
    return (struct xtc__proc *)(void *)task;
}

/* Returns the slot that a pid names, or NULL. The pid may be stale, so the caller must check it. */
static inline struct xtc__proc *xtc__proc_find(xtc_pid_t pid) {
    return xtc__proc_of(xtc__task_find(pid));
}

/* The calling process, or NULL. */
static inline struct xtc__proc *xtc__proc_self(void) {
    struct xtc__task *task = xtc__current();

    return XTC_LIKELY(task != NULL && task->kind == XTC__TASK_PROC) ? xtc__proc_of(task) : NULL;
}

/*
 * Locks the mailbox and returns true if `pid` is live. `*state` receives the value to pass to
 * xtc__proc_unlock().
 */
bool xtc__proc_lock_live(struct xtc__proc *proc, xtc_pid_t pid, uint64_t *state);

/* Locks the caller's own mailbox, and returns the value to pass to xtc__proc_unlock(). */
static inline uint64_t xtc__proc_lock_own(struct xtc__proc *self) {
    uint64_t state = xtc__state_lock(&self->task.state);

    xtc__tsan_acquire(&self->task.state);
    return state;
}

static inline void xtc__proc_unlock(struct xtc__proc *proc, uint64_t state) {
    xtc__tsan_release(&proc->task.state);
    xtc__state_unlock(&proc->task.state, state);
}

/* Returns the process's name. The caller is the process itself, or holds the mailbox's lock. */
static inline const char *xtc__proc_name(const struct xtc__proc *proc) {
    return proc->extra != NULL && proc->extra->long_name != NULL ? proc->extra->long_name
                                                                 : proc->short_name;
}

/*
 * An address within the instruction that called the present function, which must never be inlined.
 */
#define XTC__CALL_SITE() ((uintptr_t)__builtin_return_address(0) - 1)

/*
 * Versions of xtc_proc_spawn() for a library call that spawns on behalf of its own caller. `site`
 * is recorded as the place of the spawn. The second is for a supervisor, which monitors the child.
 */
int xtc__proc_spawn_at(uintptr_t site, xtc_loop_t *loop, xtc_proc_fn fn, void *arg,
                       const xtc_proc_opts_t *opts, xtc_pid_t *out);
int xtc__proc_spawn_supervised(uintptr_t site, xtc_loop_t *loop, xtc_proc_fn fn, void *arg,
                               const xtc_proc_opts_t *opts, xtc_pid_t *out);

/* How a group's child differs from another process. It always unwinds on a kill. */
struct xtc__child_opts {
    const struct xtc__fiber_class *fiber_class;
    const char *name; /* or NULL */
    size_t stack_size;
    bool daemon;
};

/*
 * The two halves of a spawn, for a group. After xtc__proc_make_child() has succeeded, the caller
 * must call xtc__proc_start(). In between, the child can be killed but does not run.
 */
int xtc__proc_make_child(const char *call, uintptr_t site, xtc_loop_t *loop, xtc_proc_fn fn,
                         void *arg, const struct xtc__child_opts *opts, struct xtc__proc **out);
void xtc__proc_start(struct xtc__proc *child);

/* Kills a process without a report. `kill` is as for xtc__task_wake(). False if it has ended. */
bool xtc__proc_kill(xtc_pid_t pid, uint64_t kill);

/* Each of these sets the last error of `call`, and returns XTC_E_INVAL. */
int xtc__fail_not_proc(const char *call);
int xtc__fail_dead(const char *call, xtc_pid_t pid);

/* ---- For the process itself, or for its spawner before the mailbox opens ---- */

/*
 * Returns the process's `extra`, allocating it if need be. If there is no memory, it returns NULL
 * and sets XTC_E_NOMEM as the last error of `call`.
 */
struct xtc__proc_extra *xtc__proc_get_extra(const char *call, struct xtc__proc *proc);
int xtc__proc_rename(const char *call, struct xtc__proc *proc, const char *name);

/* Frees `extra`. It takes no lock, so the mailbox must be closed. */
void xtc__proc_free_extra(struct xtc__proc *proc);

/* ---- The functions of a process's xtc__fiber_class ---- */
void xtc__proc_main(struct xtc__task *task);
void xtc__proc_describe(const struct xtc__task *task, char *line, size_t cap);
void xtc__proc_ended(struct xtc__task *task);

/* ---- In recv.c, and only for the process itself ---- */

/* Whether a receive would find a message. */
bool xtc__proc_has_mail(struct xtc__proc *self);

/*
 * The `is_ready` function of a wait that mail also ends. Returns whether xtc__proc_has_mail() may
 * have become true. It is called with the mailbox locked.
 */
bool xtc__proc_mail_has_come(const struct xtc__waiter *waiter);

/*
 * Runs on the new stack of a process that was woken from hibernation, and returns if there is mail.
 * Otherwise the process hibernates again, or exits if a kill is due.
 */
void xtc__proc_end_hibernation(struct xtc__proc *proc);

#endif
