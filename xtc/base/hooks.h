/* The calls that go up the layers. A module sets its entry before anything can need it. */
#ifndef XTC_BASE_HOOKS_H
#define XTC_BASE_HOOKS_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

struct xtc__error;
struct xtc__holder;
struct xtc__task;
struct xtc__thread;

struct xtc__hooks {
    /* mem */
    void (*release_cache)(struct xtc__thread *thread);
    /* sched */
    void (*release_signal_stack)(struct xtc__thread *thread);
    struct xtc__error *(*fiber_error)(struct xtc__thread *thread); /* NULL outside a fiber */
    /* lock */
    void (*release_holder)(struct xtc__holder *holder, const struct xtc__task *task);
    /* io */
    void (*settle_fd_watch)(struct xtc__task *task); /* before each call of a task that has one */
};

extern XTC_HIDDEN struct xtc__hooks xtc__hooks;

#define XTC_HOOK(name) XTC_LOAD(&xtc__hooks.name, RELAXED)
#define XTC_HOOK_SET(name, fn) XTC_STORE(&xtc__hooks.name, fn, RELAXED)

XTC_END_DECLS

#endif
