/* How to find a function's caller, from the compiler's unwind tables. */
#ifndef XTC_PLATFORMS_UNWIND_FRAME_RULE_H
#define XTC_PLATFORMS_UNWIND_FRAME_RULE_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

enum xtc__frame_base {
    XTC__FRAME_UNKNOWN, /* there is no table, or its rule is not of the simple kinds */
    XTC__FRAME_ROOT,    /* it has no caller */
    XTC__FRAME_FROM_SP,
    XTC__FRAME_FROM_FP,
};

/*
 * The caller's stack pointer is `base` plus `size`. The return address and the caller's frame
 * pointer lie at these offsets from that, or are still in their registers if the offset is 0.
 */
struct xtc__frame_rule {
    int32_t base; /* an enum xtc__frame_base */
    int32_t size;
    int32_t return_offset;
    int32_t fp_offset;
};

/* The rule at an instruction. It takes the loader's lock. */
struct xtc__frame_rule xtc__frame_rule_at(uintptr_t pc);

XTC_END_DECLS

#endif
