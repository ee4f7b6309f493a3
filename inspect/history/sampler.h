/*
 * A thread that looks at each busy loop about every 5 ms. It finds long turns and takes their
 * stacks, and finds loops that are blocked in the kernel or only spin. While every loop is idle, it
 * sleeps.
 */
#ifndef XTC_INSPECT_HISTORY_SAMPLER_H
#define XTC_INSPECT_HISTORY_SAMPLER_H

#include "platforms/compiler.h"

extern XTC_HIDDEN uint64_t xtc__sampler_n_looks; /* atomic */

/* Returns 0 or an errno. */
int xtc__sampler_start(void);
void xtc__sampler_stop(void);

/* Any thread may call this. */
void xtc__sampler_wake(void);

#endif
