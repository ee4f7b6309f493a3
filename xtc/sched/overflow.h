/* Naming the fiber that ran into its guard, before the usual crash. */
#ifndef XTC_SCHED_OVERFLOW_H
#define XTC_SCHED_OVERFLOW_H

#include "xtc/base/thread.h"

XTC_BEGIN_DECLS

/* Under the registry's lock: when the first loop appears, and when the last one goes. */
void xtc__overflow_install(void);
void xtc__overflow_uninstall(void);

/* Gives the calling thread a stack for the handler, unless it has one. */
void xtc__overflow_prepare_thread(void);

XTC_END_DECLS

#endif
