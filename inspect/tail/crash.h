/* Writing the timeline when the program crashes. One caller at a time. */
#ifndef XTC_INSPECT_TAIL_CRASH_H
#define XTC_INSPECT_TAIL_CRASH_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* xtc_tail_dump_at_crash(), as `call`. */
int xtc__crash_set_path(const char *call, const char *pattern);

/* In a forked child. */
void xtc__crash_forget(void);

/* The path from before a fork, unless one has been set since; or NULL. */
const char *xtc__crash_inherited_path(void);

XTC_END_DECLS

#endif
