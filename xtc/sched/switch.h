/*
 * The switches that need more than the assembly routine: stacks, guards, exceptions, sanitizers.
 *
 * A C++ runtime can arrive with a plug-in in the middle of a turn, and the very next switch must
 * know. So a switch first reads the word that the loop's `cxx_flag` points to. If that word is not
 * NULL, it also reads the record of exceptions in flight that `exceptions` points to:
 *
 *   the program has            the word is    the record is
 *   no runtime, no plug-in     NULL           not read
 *   plug-ins, but no runtime   not NULL       never empty, so each switch checks for new plug-ins
 *   a runtime                  not NULL       the thread's
 *   TSan                       not NULL       never empty, so that TSan is told of each switch
 */
#ifndef XTC_SCHED_SWITCH_H
#define XTC_SCHED_SWITCH_H

#include "xtc/sched/loop.h"

/* Whether a switch has neither exceptions to preserve nor a sanitizer to tell. */
static inline bool xtc__switch_is_plain(const struct xtc_loop *loop) {
    return !XTC_SANITIZED && (XTC_LIKELY(XTC_PEEK(loop->switching.cxx_flag) == NULL) ||
                              ((uintptr_t)loop->switching.exceptions->caught |
                               loop->switching.exceptions->n_uncaught) == 0);
}

/* Sets up `loop->switching` for the calling thread, which is about to run the loop. */
void xtc__switch_prepare_thread(struct xtc_loop *loop);

/*
 * Switches to `next`, giving it a stack or a guard if it needs one. It switches to the scheduler
 * instead if `next` is NULL, is stackless, or cannot get a stack.
 */
void xtc__switch(struct xtc_loop *loop, void **from, struct xtc__task *next);

/* Frees the stack of a fiber that has left it for good. */
void xtc__switch_release_stack(struct xtc__task *task);

#endif
