/* Captures the stack of a loop's thread from another thread. Calls must not overlap. */
#ifndef XTC_INSPECT_BACKTRACE_THREAD_H
#define XTC_INSPECT_BACKTRACE_THREAD_H

#include "inspect/prof/capture.h"
#include "xtc/sched/loop.h"

/*
 * Makes one attempt, which takes a few tens of milliseconds at most. On success `capture->who` is
 * the task whose stack was copied, or 0, and `capture->at.fp` is 0 if that register is not known.
 * Returns XTC_E_AGAIN if the attempt failed, and XTC_E_NOTFOUND if no thread is running the loop.
 * It sets no last error. If `signo` is 0, it captures only a thread that is blocked.
 */
int xtc__capture_thread(const struct xtc_loop *loop, int signo, struct xtc__capture *capture);

#endif
