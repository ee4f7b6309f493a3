/* Sampling the CPU time of the crew's threads. One caller at a time. */
#ifndef XTC_INSPECT_PROF_CPU_H
#define XTC_INSPECT_PROF_CPU_H

#include "inspect/prof/output.h"

XTC_BEGIN_DECLS

/* A thread's ring takes 30 of the largest captures, and a thousand usual ones. */
enum { XTC__CPU_DRAIN_INTERVAL_NS = 25000000 };

/* Fails as an error of `call`. */
int xtc__cpu_start(const char *call, int signo, int64_t period_ns);

/* Moves what has been sampled to `output`, which may be NULL. */
void xtc__cpu_drain(struct xtc__output *output);

/* No sample is taken after it. Drain once more, which frees what is left. */
void xtc__cpu_stop(void);

/* In a forked child. */
void xtc__cpu_forget(void);

/* For a sampling signal, under the crew's lock. A handler that has replaced `ours` stays. */
void xtc__signal_install(int signo, void (*ours)(int, siginfo_t *, void *),
                         struct sigaction *earlier);
void xtc__signal_restore(int signo, void (*ours)(int, siginfo_t *, void *),
                         const struct sigaction *earlier);

XTC_END_DECLS

#endif
