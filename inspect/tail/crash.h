/* Writes the recorder's timeline to a file when the program crashes. Calls must not overlap. */
#ifndef XTC_INSPECT_TAIL_CRASH_H
#define XTC_INSPECT_TAIL_CRASH_H

#include "platforms/compiler.h"

/* Does the work of xtc_tail_dump_at_crash(). A failure sets the last error of `call`. */
int xtc__crash_set_path(const char *call, const char *pattern);

/* Called in a forked child, so that it does not write to its parent's file. */
void xtc__crash_forget(void);

/*
 * In a forked child, returns the path that the parent had set, with any "%p" still in it. Returns
 * NULL if there is none, or if the child has set a path since.
 */
const char *xtc__crash_inherited_path(void);

#endif
