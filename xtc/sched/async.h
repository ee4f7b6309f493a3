/* The fibers of xtc_async(), whose result another task or thread can await. */
#ifndef XTC_SCHED_ASYNC_H
#define XTC_SCHED_ASYNC_H

#include "xtc/sched/loop.h"

/* Frees the results that nobody took, once no task of the loop is alive. */
void xtc__async_drop_results(struct xtc_loop *loop);

#endif
