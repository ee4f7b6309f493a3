/*
 * Samples the CPU time of the listed threads (xtc/sched/record/thread_list.h). Calls must not
 * overlap.
 */
#ifndef XTC_INSPECT_PROF_CPU_H
#define XTC_INSPECT_PROF_CPU_H

#include "inspect/prof/output.h"

/*
 * How often to call xtc__cpu_drain(). A thread's buffer has room for 30 of the largest captures, or
 * about a thousand typical ones.
 */
enum { XTC__CPU_DRAIN_INTERVAL_NS = 25000000 };

/* Installs the handler, and starts a timer for each thread. A failure sets the error of `call`. */
int xtc__cpu_start(const char *call, int signo, int64_t period_ns);

/* Moves the captures that have been taken to `output`, or ignores them if that is NULL. */
void xtc__cpu_drain(struct xtc__output *output);

/* Stops sampling. Call xtc__cpu_drain() once more afterwards, which frees the buffers. */
void xtc__cpu_stop(void);

/* Called in a forked child, to drop the parent's samplers and restore the signal's handler. */
void xtc__cpu_forget(void);

/*
 * Makes `ours` the signal's handler, and saves the previous one in `*earlier`. For a signal that
 * samples threads, the caller holds the thread list's lock.
 */
void xtc__signal_install(int signo, void (*ours)(int, siginfo_t *, void *),
                         struct sigaction *earlier);

/*
 * Undoes xtc__signal_install(), under the same lock. If the program has replaced `ours` since then,
 * the program's handler stays.
 */
void xtc__signal_restore(int signo, void (*ours)(int, siginfo_t *, void *),
                         const struct sigaction *earlier);

#endif
