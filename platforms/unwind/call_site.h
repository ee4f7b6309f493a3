/*
 * Checking a possible return address against the machine code. The profiler uses this when it has
 * to search a stack for a frame, since a stack also holds stale return addresses from earlier
 * calls.
 */
#ifndef XTC_PLATFORMS_UNWIND_CALL_SITE_H
#define XTC_PLATFORMS_UNWIND_CALL_SITE_H

#include "platforms/compiler.h"

/* How well a call matches a function, from the worst match to the best. */
enum xtc__call_match { XTC__CALL_ELSEWHERE, XTC__CALL_POSSIBLE, XTC__CALL_EXACT };

/*
 * Returns whether the call instruction just before `return_address` leads to the function that
 * contains `pc`. `return_address` must point into mapped code. It takes the loader's lock.
 */
enum xtc__call_match xtc__call_site_match(uintptr_t return_address, uintptr_t pc);

#endif
