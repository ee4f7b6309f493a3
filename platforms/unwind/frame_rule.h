/* How to find a function's caller, from the compiler's unwind tables. */
#ifndef XTC_PLATFORMS_UNWIND_FRAME_RULE_H
#define XTC_PLATFORMS_UNWIND_FRAME_RULE_H

#include "platforms/unwind/modules.h"

enum xtc__frame_base {
    XTC__FRAME_UNKNOWN, /* there is no table, or its rule is not of the simple kinds */
    XTC__FRAME_ROOT,    /* the frame is the outermost, and has no caller */
    XTC__FRAME_FROM_SP,
    XTC__FRAME_FROM_FP,
};

/*
 * The caller's stack pointer is the register that `base` names, plus `size`. The return address and
 * the caller's frame pointer are stored at `return_offset` and `fp_offset` from that address. An
 * offset of 0 means that the value is still in its register.
 */
struct xtc__frame_rule {
    int32_t base; /* an enum xtc__frame_base */
    int32_t size;
    int32_t return_offset;
    int32_t fp_offset;
};

/* Returns the rule that applies at the instruction `pc`. It takes the loader's lock. */
struct xtc__frame_rule xtc__frame_rule_at(uintptr_t pc);

/* The same, from one table. A damaged table gives an unknown rule or a wrong one, and no fault. */
struct xtc__frame_rule xtc__frame_rule_in(const struct xtc__unwind_table *table, uintptr_t pc);

#endif
