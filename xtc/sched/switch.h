/* The switches that need more than the assembly routine: new stacks, exceptions and sanitizers. */
#ifndef XTC_SCHED_SWITCH_H
#define XTC_SCHED_SWITCH_H

#include "xtc/sched/loop.h"

XTC_BEGIN_DECLS

/* Whether xtc__context_switch() alone will do, for a switch to a fiber that has a stack. */
XTC_INLINE bool xtc__switch_is_plain(const struct xtc_loop *loop) {
    return !XTC_SANITIZED &&
           ((uintptr_t)loop->exceptions->caught | loop->exceptions->n_uncaught) == 0;
}

/*
 * Switches to `next`. It goes to the scheduler instead if that is NULL, stackless, or a fiber for
 * which no stack is to be had.
 */
void xtc__switch(struct xtc_loop *loop, void **from, struct xtc__task *next);

/* Frees the stack of a fiber that has left it for good. */
void xtc__switch_release_stack(struct xtc__task *task);

XTC_END_DECLS

#endif
