/* What a thread does while it runs a loop. */
#ifndef XTC_SCHED_WORKER_H
#define XTC_SCHED_WORKER_H

#include "xtc/sched/loop.h"

XTC_BEGIN_DECLS

enum { XTC__BATCH_TURNS_INITIAL = XTC_CAPACITY(8, 2) };

/* Ties the calling thread to the loop, and unties it. */
void xtc__worker_enter(struct xtc_loop *loop);
void xtc__worker_leave(void);

/* Fires due timers and runs a short batch of turns. False if there was nothing to do. */
bool xtc__worker_batch(struct xtc_loop *loop);

/* All of that, until the executor ends. */
void xtc__worker_run(struct xtc_loop *loop);

XTC_END_DECLS

#endif
