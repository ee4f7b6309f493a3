/* Telling from the code whether a return address can belong to a function's frame. */
#ifndef XTC_PLATFORMS_UNWIND_CALL_SITE_H
#define XTC_PLATFORMS_UNWIND_CALL_SITE_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* From the least likely to the most. */
enum xtc__call_match { XTC__CALL_ELSEWHERE, XTC__CALL_POSSIBLE, XTC__CALL_EXACT };

/*
 * Whether the call before `return_address`, which lies in code, leads to the function that has
 * `pc`. It takes the loader's lock.
 */
enum xtc__call_match xtc__call_site_match(uintptr_t return_address, uintptr_t pc);

XTC_END_DECLS

#endif
