/* Taking and unwinding stacks for the rest of //inspect. These take the loader's lock. */
#ifndef XTC_INSPECT_BACKTRACE_BACKTRACE_H
#define XTC_INSPECT_BACKTRACE_BACKTRACE_H

#include "inspect/records.h"
#include "xtc/sched/loop.h"
#include "xtc/sched/record/stack_copy.h"

/* The function that xtc__stack_copy_unwind points to. */
int xtc__backtrace_of_copy(const struct xtc__stack_copy *copy, uint64_t *frames);

/*
 * Makes one attempt at the stack of a loop's thread, which takes a few tens of milliseconds at
 * most. Returns false, and leaves `out` alone, unless the stack is that of the task `pid`, or of no
 * task if that is 0. With `may_signal` false, it can take only that of a blocked thread.
 */
bool xtc__backtrace_of_turn(const struct xtc_loop *loop, uint64_t pid, bool may_signal,
                            struct xtc__chain *out);

#endif
