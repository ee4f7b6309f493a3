/* Capturing what a loop's thread is doing, from another thread. One caller at a time. */
#ifndef XTC_INSPECT_BACKTRACE_THREAD_H
#define XTC_INSPECT_BACKTRACE_THREAD_H

#include "inspect/prof/capture.h"
#include "xtc/sched/loop.h"

XTC_BEGIN_DECLS

/*
 * One try, of some milliseconds at most. `who` is then the task whose stack it is, or 0, and
 * `at.fp` 0 if it is not known. It sets no error: XTC_E_AGAIN, or XTC_E_NOTFOUND if no thread is
 * running the loop.
 */
int xtc__capture_thread(const struct xtc_loop *loop, int signo, struct xtc__capture *capture);

XTC_END_DECLS

#endif
