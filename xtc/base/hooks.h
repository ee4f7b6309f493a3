/* The calls that go up the layers. A module sets its entry before anything can need it. */
#ifndef XTC_BASE_HOOKS_H
#define XTC_BASE_HOOKS_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

struct xtc__crew_member;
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
    /* the profiler */
    void (*crew_changed)(struct xtc__crew_member *member,
                         bool has_joined); /* under the crew's lock */
    void (*crew_check_in)(struct xtc__crew_member *member);
};

/*
 * Called as the program, or a forked child, makes its first loop, and defined in //inspect. It is
 * no entry of the table, since only a reference by name makes a static link take that code.
 */
void xtc__start_from_environment(void);

extern XTC_HIDDEN struct xtc__hooks xtc__hooks;

#define XTC_HOOK(name) XTC_LOAD(&xtc__hooks.name, RELAXED)
#define XTC_HOOK_SET(name, fn) XTC_STORE(&xtc__hooks.name, fn, RELAXED)

XTC_END_DECLS

#endif
