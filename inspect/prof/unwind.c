/*
 * Within the copy of the stack, the compiler's tables find each caller, with or without frame
 * pointers. Past it there are only the frames that the capture found by those.
 */
#include "inspect/prof/unwind.h"

/* aarch64 signs return addresses in the bits above these. */
#define UNWIND_ADDRESS_BITS ((UINT64_C(1) << 48) - 1)

enum { UNWIND_FRAME_BYTES_MAX = 1 << 20 };

enum unwind_step { UNWIND_ON, UNWIND_END, UNWIND_PAST_COPY };

static struct xtc__frame_rule unwind_find_rule(struct xtc__unwind_cache *cache, uintptr_t pc) {
    size_t slot = pc * UINT64_C(0x9e3779b97f4a7c15) >> (64 - XTC__UNWIND_CACHE_BITS);

    if (cache->entries[slot].pc != pc) {
        cache->entries[slot].pc = pc;
        cache->entries[slot].rule = xtc__frame_rule_at(pc);
    }
    return cache->entries[slot].rule;
}

static struct xtc__frame_rule unwind_rule(struct xtc__unwind_cache *cache, uintptr_t pc) {
    struct xtc__frame_rule rule = unwind_find_rule(cache, pc);

    return rule.base != XTC__FRAME_UNKNOWN
               ? rule
               : (struct xtc__frame_rule){XTC__FRAME_FROM_FP, 16, -8, -16};
}

static bool unwind_load(const struct xtc__capture *capture, uintptr_t address, uintptr_t *out) {
    uintptr_t index = (address - capture->at.sp) / sizeof *out;

    if (address % sizeof *out != 0 || index >= capture->n_stack_words) {
        return false;
    }
    *out = capture->words[index];
    return true;
}

/* Moves `at` to its caller. */
static enum unwind_step unwind_step(const struct xtc__capture *capture, struct xtc__frame_rule rule,
                                    struct xtc__interrupted *at) {
    uintptr_t sp = (rule.base == XTC__FRAME_FROM_SP ? at->sp : at->fp) + (uintptr_t)rule.size;
    uintptr_t fp_address = sp + (uintptr_t)rule.fp_offset;
    uintptr_t pc = at->link;
    uintptr_t fp = at->fp;

    if (rule.base == XTC__FRAME_ROOT || sp < at->sp || (sp == at->sp && pc == 0)) {
        return UNWIND_END;
    }
    /* In an epilogue, a table may still point at the place from which it has been popped. */
    if ((rule.return_offset != 0 &&
         !unwind_load(capture, sp + (uintptr_t)rule.return_offset, &pc)) ||
        (rule.fp_offset != 0 && fp_address >= at->sp && !unwind_load(capture, fp_address, &fp))) {
        return UNWIND_PAST_COPY;
    }
    pc &= UNWIND_ADDRESS_BITS;
    *at = (struct xtc__interrupted){.pc = pc - 1, .sp = sp, .fp = fp};
    return pc != 0 ? UNWIND_ON : UNWIND_END;
}

/* The first words above `sp` that look like a saved frame pointer and a return address. */
static uintptr_t unwind_guess_fp(struct xtc__unwind_cache *cache,
                                 const struct xtc__capture *capture, uintptr_t sp) {
    uintptr_t saved, pc;

    for (uintptr_t fp = (sp + 15) / 16 * 16;
         unwind_load(capture, fp, &saved) && unwind_load(capture, fp + sizeof fp, &pc); fp += 16) {
        if (saved > fp && saved - fp < UNWIND_FRAME_BYTES_MAX && saved % 16 == 0 &&
            unwind_find_rule(cache, (pc & UNWIND_ADDRESS_BITS) - 1).base != XTC__FRAME_UNKNOWN) {
            return fp;
        }
    }
    return 0;
}

size_t xtc__unwind(struct xtc__unwind_cache *cache, const struct xtc__capture *capture,
                   uint64_t *chain) {
    const uintptr_t *frame = capture->words + capture->n_stack_words;
    struct xtc__interrupted at = capture->at;
    enum unwind_step step = UNWIND_ON;
    size_t count = 0;

    if (capture->leaf != 0) {
        chain[count++] = capture->leaf;
    }
    while (step == UNWIND_ON && count < XTC__CAPTURE_FRAMES_MAX) {
        struct xtc__frame_rule rule = unwind_rule(cache, at.pc);

        chain[count++] = at.pc;
        if (at.fp == XTC__FP_UNKNOWN && rule.base == XTC__FRAME_FROM_FP) {
            at.fp = unwind_guess_fp(cache, capture, at.sp);
        }
        step = capture->n_stack_words != 0 ? unwind_step(capture, rule, &at) : UNWIND_END;
    }
    for (size_t i = 0; step == UNWIND_PAST_COPY && i < capture->n_frames; i++, frame += 2) {
        if (frame[0] >= at.sp && frame[1] != 0 && count < XTC__CAPTURE_FRAMES_MAX) {
            chain[count++] = (frame[1] & UNWIND_ADDRESS_BITS) - 1;
        }
    }
    return count;
}
