/* Turns a capture into a call chain. */
#ifndef XTC_INSPECT_PROF_UNWIND_H
#define XTC_INSPECT_PROF_UNWIND_H

#include "inspect/prof/capture.h"
#include "platforms/unwind/frame_rule.h"

enum { XTC__UNWIND_CACHE_BITS = 12 };

/* A cache of unwinding rules. It is empty when zeroed. Zero it again when the modules change. */
struct xtc__unwind_cache {
    struct {
        uintptr_t pc;
        struct xtc__frame_rule rule;
    } entries[1 << XTC__UNWIND_CACHE_BITS];
};

/*
 * Writes up to XTC__CAPTURE_FRAMES_MAX addresses to `chain`, innermost first, and returns how many.
 * A caller's address lies within its call instruction, and is not the return address.
 */
size_t xtc__unwind(struct xtc__unwind_cache *cache, const struct xtc__capture *capture,
                   uint64_t *chain);

/*
 * For a capture whose `at.fp` is 0 because the register could not be read, this searches the stack
 * for the frame pointer, if unwinding needs it. It leaves 0 if it finds none.
 */
void xtc__unwind_find_fp(struct xtc__unwind_cache *cache, struct xtc__capture *capture);

#endif
