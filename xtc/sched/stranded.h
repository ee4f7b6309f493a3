/*
 * A plain thread that waits without a time limit for what only another thread can bring about. The
 * usual mistake is to wait in main() for a process, before anything has run its loop.
 *
 * If the program has no other thread, the wait can never end, and fails. If it has, one of them may
 * be about to run the loop, so the wait goes on, and a loop that is left unrun is reported.
 */
#ifndef XTC_SCHED_STRANDED_H
#define XTC_SCHED_STRANDED_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* False in a simulation, which finds its own hangs. The rest is only for when this is true. */
bool xtc__thread_may_be_stranded(void);

/*
 * One look, for a real thread that holds no lock. If it is true, the caller must see once more
 * whether what it waits for has happened: the last other thread may have done that as it ended.
 */
bool xtc__thread_is_stranded(void);

/* Waits until `*granted` is not 0, or returns XTC_E_DEADLK. It sets no error. Not when simulated.
 */
int xtc__wait_unless_stranded(uint32_t *granted);

/* The error of `call` for that case. */
int xtc__fail_stranded(const char *call);

XTC_END_DECLS

#endif
