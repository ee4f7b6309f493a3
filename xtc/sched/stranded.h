/*
 * Detects a *stranded* thread: a plain thread that waits, with no time limit, for something that
 * only another thread can bring about. The usual mistake is to wait in main() for a process, before
 * anything has run its loop.
 *
 * If the program has no other thread, the wait can never end, so it fails. If there are other
 * threads, one of them may be about to run the loop. The wait then goes on, but a loop that has
 * work and stays unrun is reported.
 */
#ifndef XTC_SCHED_STRANDED_H
#define XTC_SCHED_STRANDED_H

#include "platforms/compiler.h"

/*
 * Returns false in a simulation, which detects hangs by itself. Call the other functions here only
 * if this returns true.
 */
bool xtc__thread_may_be_stranded(void);

/*
 * Checks once whether the calling thread is stranded. It must be a real thread that holds no lock.
 * After a true result, the caller must check once more whether what it waits for has happened: the
 * last other thread may have done that just before it ended.
 */
bool xtc__thread_is_stranded(void);

/*
 * Waits until `*granted` is not 0 and returns XTC_OK, or returns XTC_E_DEADLK if the thread is
 * stranded. It sets no last error.
 */
int xtc__wait_unless_stranded(uint32_t *granted);

/* Sets the last error of `call` to say that the thread is stranded. Returns XTC_E_DEADLK. */
int xtc__fail_stranded(const char *call);

#endif
