/* The flight recorder's switches, for the rest of //inspect. */
#ifndef XTC_INSPECT_TAIL_TAIL_H
#define XTC_INSPECT_TAIL_TAIL_H

#include <xtc_tail.h>

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* Records everything from each hold to its release, whatever the program's own mask is. */
void xtc__tail_hold(void);
void xtc__tail_release(void);

/* What the program itself has asked to be recorded. */
unsigned xtc__tail_own_mask(void);

/* Does what XTC_TAIL asks for, or goes on from before a fork. A mistake is reported. */
void xtc__tail_start_from_environment(void);

XTC_END_DECLS

#endif
