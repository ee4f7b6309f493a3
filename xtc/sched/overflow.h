/* Reports which fiber overflowed its stack into the guard, before the program crashes as usual. */
#ifndef XTC_SCHED_OVERFLOW_H
#define XTC_SCHED_OVERFLOW_H

#include "xtc/base/thread.h"

/*
 * Install the fault handler when the first loop appears, and remove it when the last one goes. The
 * caller holds the registry's lock.
 */
void xtc__overflow_install(void);
void xtc__overflow_uninstall(void);

/* Gives the calling thread a stack for the handler, unless it has one. */
void xtc__overflow_prepare_thread(void);

#endif
