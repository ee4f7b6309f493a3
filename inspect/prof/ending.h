/*
 * Delays the end of a program that gets SIGHUP, SIGINT, SIGQUIT, SIGPIPE or SIGTERM until its
 * profile has been written. Only signals that have their default action are intercepted, and the
 * program then dies of the signal that it got.
 */
#ifndef XTC_INSPECT_PROF_ENDING_H
#define XTC_INSPECT_PROF_ENDING_H

#include "platforms/compiler.h"

/*
 * Installs the handlers. The first signal calls `request_stop`, which must be safe in a handler. It
 * must make another thread finish the profile and call xtc__ending_release().
 */
void xtc__ending_intercept(void (*request_stop)(void));

/* Whether one of the signals has arrived, so that xtc__ending_release() will end the program. */
bool xtc__ending_is_due(void);

/* Restores the signals' default actions, and ends the program if one of them has arrived. */
void xtc__ending_release(void);

/* Called in a forked child, to restore the signals' default actions. */
void xtc__ending_forget(void);

#endif
