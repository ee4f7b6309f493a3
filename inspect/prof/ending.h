/*
 * Puts off the end of a program that gets Ctrl-C, SIGTERM or their kin, until its profile is
 * written. Only signals that have their default action are taken, and the program dies of the same.
 */
#ifndef XTC_INSPECT_PROF_ENDING_H
#define XTC_INSPECT_PROF_ENDING_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* The handler calls `hurry`, which must have another thread finish and call the release. */
void xtc__ending_hold(void (*hurry)(void));

/* Whether such a signal has come. */
bool xtc__ending_is_due(void);

/* Gives the signals back, and ends the program if one has come. */
void xtc__ending_release(void);

/* In a forked child. */
void xtc__ending_forget(void);

XTC_END_DECLS

#endif
