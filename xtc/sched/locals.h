/* A task's exit hooks, fiber-local values and locks. Only the task itself touches them. */
#ifndef XTC_SCHED_LOCALS_H
#define XTC_SCHED_LOCALS_H

#include "xtc/sched/task.h"

XTC_BEGIN_DECLS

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
    struct xtc__finalizer *locks; /* the record of the locks that it holds (xtc/lock/holder.h) */
    /* Of xtc_task_park_on_fd(): its record, and what is called before each turn of the task. */
    struct xtc__task_fd_wait *fd_wait;
    void (*before_turn)(struct xtc__task *task);
    struct xtc__exit_hook *hooks;
    struct xtc__fls_value *values; /* by the key's index */
    uint32_t n_values;
    uint32_t n_deferred;
    int awaited_fd;   /* one more than the descriptor of `fd_wait` while that is armed; else 0 */
    bool needs_stack; /* an exit hook points into it, so there is no hibernating */
};

/* The task's record, made if need be. NULL means XTC_E_NOMEM, as an error of `call`. */
struct xtc__locals *xtc__locals_of(const char *call, struct xtc__task *task);

int xtc__exit_hook_add(const char *call, struct xtc__task *task, void (*fn)(void *), void *arg,
                       bool deferred);

/* The argument of the task's latest hook that has `fn`, or NULL. */
void *xtc__exit_hook_find(const struct xtc__task *task, void (*fn)(void *));

/* Whether `address` is in the stack of a fiber. */
bool xtc__is_on_own_stack(const struct xtc__task *task, const void *address);

/* The next two are for a fiber that has a record. */

/* Its function has returned. Drops and reports each hook and destructor that needs its frames. */
void xtc__locals_after_return(struct xtc__task *task);

/* Whether it has a deferred hook, or an exit hook or a value that points into its stack. */
bool xtc__locals_need_stack(const struct xtc__task *task);

/* Runs the hooks and the destructors, which may exit or wait; then releases locks and the record.
 */
void xtc__locals_tear_down(struct xtc__task *task);

bool xtc__fls_has_destructor(xtc_fls_key_t key);

/* Clears each value and gives it to its destructor. False if there was none. */
bool xtc__fls_destroy_values(struct xtc__locals *locals);

XTC_END_DECLS

#endif
