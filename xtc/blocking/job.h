/*
 * The thread state that a program's job runs in. Threads of the pool are reused, so each job gets
 * a clean state and leaves nothing for the next.
 *
 * Between jobs, and for the library's own work, a thread blocks every signal but those of faults.
 * A job has its caller's mask instead, because a child program inherits the mask of the thread
 * that starts it, and posix_spawn() runs no hook that could change that.
 */
#ifndef XTC_BLOCKING_JOB_H
#define XTC_BLOCKING_JOB_H

#include <signal.h>
#include <xtc_blocking.h>

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

struct xtc__job {
    xtc_blocking_fn fn;
    void *arg;
    sigset_t mask; /* the caller's blocked signals */
};

/* On the caller's thread. */
void xtc__job_init(struct xtc__job *job, xtc_blocking_fn fn, void *arg);

/* On a thread of the pool: calls the xtc__job at `arg`, and returns its result. */
int xtc__job_run(void *arg);

XTC_END_DECLS

#endif
