/*
 * Samples a loop's thread while it is blocked in the kernel. A signal would interrupt its sleep()
 * or poll(), and so change the behaviour of the program. Its registers are read from the kernel
 * instead.
 */
#ifndef XTC_INSPECT_PROF_BLOCKED_H
#define XTC_INSPECT_PROF_BLOCKED_H

#include "inspect/prof/output.h"
#include "xtc/sched/record/thread_list.h"

/*
 * Copies the stack of `thread`, which runs `loop`, and sets `capture->who` to its task or to 0.
 * `capture->at.fp` is 0, as the kernel does not tell it. Returns false unless the thread was
 * blocked at one place throughout. The thread list must be locked.
 */
bool xtc__blocked_capture(const struct xtc_loop *loop, const struct xtc__listed_thread *thread,
                          struct xtc__capture *capture);

/*
 * Adds a sample for each loop that is blocked although it is not idle. `capture` has its times set,
 * and room for XTC__CAPTURE_BYTES_MAX bytes.
 */
void xtc__blocked_scan(struct xtc__capture *capture, struct xtc__output *output);

#endif
