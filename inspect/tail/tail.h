/* Turns the recorder on and off, for the rest of //inspect. */
#ifndef XTC_INSPECT_TAIL_TAIL_H
#define XTC_INSPECT_TAIL_TAIL_H

#include <xtc_tail.h>

#include "platforms/compiler.h"

/*
 * Between a begin and its end, everything is recorded, whatever the program's own mask is. Such
 * periods may overlap.
 */
void xtc__tail_record_all_begin(void);
void xtc__tail_record_all_end(void);

/* Returns the mask of the events that the program itself has asked to record. */
unsigned xtc__tail_own_mask(void);

/*
 * Turns on the recorder and crash dumps if XTC_TAIL asks for them, or if this is a forked child
 * whose parent had a crash dump set. A failure is reported with xtc__report().
 */
void xtc__tail_start_from_environment(void);

#endif
