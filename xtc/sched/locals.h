/*
 * A task's exit hooks, fiber-local values, locks, groups and nested deadlines. Only the task itself
 * touches them.
 */
#ifndef XTC_SCHED_LOCALS_H
#define XTC_SCHED_LOCALS_H

#include "xtc/sched/task.h"

struct xtc__exit_hook {
    struct xtc__exit_hook *earlier;
    void (*fn)(void *arg);
    void *arg;
    bool deferred;
};

struct xtc__fls_value {
    xtc_fls_key_t key;
    void *value;
};

struct xtc__locals {
    struct xtc__finalizer *locks; /* records the locks that the task holds (xtc/lock/holder.h) */
    /* xtc_task_park_on_fd() sets `fd_wait`, and `before_turn`, which runs before each turn. */
    struct xtc__task_fd_wait *fd_wait;
    void (*before_turn)(struct xtc__task *task);
    struct xtc__exit_hook *hooks;
    struct xtc__fls_value *values;        /* indexed by the key's index */
    struct xtc__time_limit *outer_limits; /* what each xtc_deadline_pop() restores */
    size_t n_outer_limits, outer_limits_cap;
    /*
     * The groups that it has not joined. `end_groups` cancels and joins them all. `lent_from` is
     * the lowest address of its stack that their children may be using, or NULL if it has no group.
     */
    struct xtc__list groups;
    void (*end_groups)(struct xtc__task *task, bool has_returned);
    char *lent_from;
    const char *wait_label; /* of xtc_wait_label(); inspection reads it while the task is parked */
    uint32_t n_values;
    uint32_t n_deferred;
    int awaited_fd;   /* the descriptor of `fd_wait` plus 1 while that wait is armed; else 0 */
    bool needs_stack; /* an exit hook's argument is on the stack, which rules out hibernating */
};

/*
 * Returns the task's locals, allocating them if need be. If there is no memory, it returns NULL and
 * sets XTC_E_NOMEM as the last error of `call`.
 */
struct xtc__locals *xtc__locals_of(const char *call, struct xtc__task *task);

int xtc__exit_hook_add(const char *call, struct xtc__task *task, void (*fn)(void *), void *arg,
                       bool deferred);

/* Returns the argument of the task's latest hook whose function is `fn`, or NULL. */
void *xtc__exit_hook_find(const struct xtc__task *task, void (*fn)(void *));

/* Whether `address` is in the stack of `task`. It is false if the task has no stack. */
bool xtc__is_on_own_stack(const struct xtc__task *task, const void *address);

/*
 * Is called when a fiber's function has returned. It ends the fiber's groups, and drops and reports
 * each hook and destructor whose argument points into the stack, since those frames are gone.
 * `task->locals` must not be NULL.
 */
void xtc__locals_after_return(struct xtc__task *task);

/*
 * Whether the fiber has a deferred hook, a group or a deadline, or has an exit hook or a
 * fiber-local value that points into its stack. `task->locals` must not be NULL.
 */
bool xtc__locals_need_stack(const struct xtc__task *task);

/*
 * Is called when a fiber leaves a mask in which it pushed deadlines that it has not popped. It
 * brings those forward to the deadline that the mask was holding off.
 */
void xtc__locals_unmask_deadlines(struct xtc__task *task);

/*
 * Ends the task's groups, and runs its hooks and destructors, which may wait or exit. It then
 * releases the locks that the task still holds, and frees the locals.
 */
void xtc__locals_tear_down(struct xtc__task *task);

bool xtc__fls_has_destructor(xtc_fls_key_t key);

/* Clears each value that has a destructor, and calls that. Returns false if it called none. */
bool xtc__fls_destroy_values(struct xtc__locals *locals);

#endif
