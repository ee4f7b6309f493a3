/*
 * The switches that need more than the assembly routine: new stacks, exceptions and sanitizers.
 *
 * A C++ runtime can arrive with a plug-in in the middle of a turn, and the very next switch must
 * know. So a switch first reads the word at the loop's `cxx_flag`, and then, if that is not NULL,
 * the record at its `exceptions`:
 *
 *   the program has            the word is    the record is
 *   no runtime, no plug-in     NULL           not read
 *   plug-ins, but no runtime   not NULL       never empty, so each switch checks for new plug-ins
 *   a runtime                  not NULL       the thread's
 */
#ifndef XTC_SCHED_SWITCH_H
#define XTC_SCHED_SWITCH_H

#include "xtc/sched/loop.h"

XTC_BEGIN_DECLS

/* Whether xtc__context_switch() alone will do, for a switch to a fiber that has a stack. */
static inline bool xtc__switch_is_plain(const struct xtc_loop *loop) {
    return !XTC_SANITIZED && (XTC_LIKELY(XTC_PEEK(loop->switching.cxx_flag) == NULL) ||
                              ((uintptr_t)loop->switching.exceptions->caught |
                               loop->switching.exceptions->n_uncaught) == 0);
}

/* For the thread that is about to run `loop`. */
void xtc__switch_prepare_thread(struct xtc_loop *loop);

/*
 * Switches to `next`. It goes to the scheduler instead if that is NULL, stackless, or a fiber for
 * which no stack is to be had.
 */
void xtc__switch(struct xtc_loop *loop, void **from, struct xtc__task *next);

/* Frees the stack of a fiber that has left it for good. */
void xtc__switch_release_stack(struct xtc__task *task);

XTC_END_DECLS

#endif
