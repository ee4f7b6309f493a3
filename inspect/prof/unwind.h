/* Turning a capture into a call chain. */
#ifndef XTC_INSPECT_PROF_UNWIND_H
#define XTC_INSPECT_PROF_UNWIND_H

#include "inspect/prof/capture.h"
#include "platforms/unwind/frame_rule.h"

XTC_BEGIN_DECLS

enum { XTC__UNWIND_CACHE_BITS = 12 };

/* Zeroed, it is empty. Zero it again when the modules change. */
struct xtc__unwind_cache {
    struct {
        uintptr_t pc;
        struct xtc__frame_rule rule;
    } entries[1 << XTC__UNWIND_CACHE_BITS];
};

/*
 * Writes up to XTC__CAPTURE_FRAMES_MAX addresses, leaf first, and returns how many. Each caller's
 * lies within its call instruction.
 */
size_t xtc__unwind(struct xtc__unwind_cache *cache, const struct xtc__capture *capture,
                   uint64_t *chain);

/* Sets `at.fp`, which is 0 for lack of the register, if the callers need it and it can be found. */
void xtc__unwind_find_fp(struct xtc__unwind_cache *cache, struct xtc__capture *capture);

XTC_END_DECLS

#endif
