/*
 * Sets up the thread state in which a program's blocking function runs. The pool reuses its
 * threads, so each job is given a clean state and must leave nothing behind for the next.
 *
 * Between jobs, and for the library's own work, a pool thread blocks every signal except those that
 * faults raise. A job runs with its caller's signal mask instead. The reason is that a child
 * program inherits the mask of the thread that starts it, and posix_spawn() runs no fork handler
 * that could correct it.
 */
#ifndef XTC_BLOCKING_JOB_H
#define XTC_BLOCKING_JOB_H

#include <signal.h>
#include <xtc_blocking.h>

#include "platforms/compiler.h"

struct xtc__job {
    xtc_blocking_fn fn;
    void *arg;
    sigset_t mask; /* the caller's blocked signals */
};

/* Call this on the thread that asks for the job, since it copies that thread's signal mask. */
void xtc__job_init(struct xtc__job *job, xtc_blocking_fn fn, void *arg);

/* Runs the struct xtc__job at `arg` on a thread of the pool, and returns its result. */
int xtc__job_run(void *arg);

#endif
