/*
 * Within the copy of the stack, the compiler's unwind tables find each caller, with or without
 * frame pointers. Beyond the copy, there are only the frames that the capture found by following
 * frame pointers.
 */
#include "inspect/prof/unwind.h"

#include "platforms/unwind/call_site.h"

/* aarch64 may keep a signature in the higher bits of a return address. */
#define UNWIND_ADDRESS_BITS ((UINT64_C(1) << 48) - 1)

/* The most words that a fiber's outermost frame takes on its stack. */
enum { UNWIND_ROOT_WORDS = 4 };

enum unwind_step { UNWIND_ON, UNWIND_END, UNWIND_PAST_COPY };

static struct xtc__frame_rule unwind_rule(struct xtc__unwind_cache *cache, uintptr_t pc) {
    size_t slot = pc * UINT64_C(0x9e3779b97f4a7c15) >> (64 - XTC__UNWIND_CACHE_BITS);

    if (cache->entries[slot].pc != pc) {
        cache->entries[slot].pc = pc;
        cache->entries[slot].rule = xtc__frame_rule_at(pc);
    }
    if (cache->entries[slot].rule.base == XTC__FRAME_UNKNOWN) {
        return (struct xtc__frame_rule){XTC__FRAME_FROM_FP, 16, -8, -16};
    }
    return cache->entries[slot].rule;
}

static bool unwind_load(const struct xtc__capture *capture, uintptr_t address, uintptr_t *out) {
    uintptr_t index = (address - capture->at.sp) / sizeof *out;

    if (address % sizeof *out != 0 || index >= capture->n_stack_words) {
        return false;
    }
    *out = capture->words[index];
    return true;
}

/* Moves `at` from a frame to its caller's. */
static enum unwind_step unwind_step(const struct xtc__capture *capture, struct xtc__frame_rule rule,
                                    struct xtc__interrupted *at) {
    uintptr_t sp = (rule.base == XTC__FRAME_FROM_SP ? at->sp : at->fp) + (uintptr_t)rule.size;
    uintptr_t fp_address = sp + (uintptr_t)rule.fp_offset;
    uintptr_t pc = at->link;
    uintptr_t fp = at->fp;

    if (rule.base == XTC__FRAME_ROOT || sp < at->sp || (sp == at->sp && pc == 0)) {
        return UNWIND_END;
    }
    /*
     * In an epilogue, the table may still say that the frame pointer is saved in a word that has
     * been popped. The register then has the right value already.
     */
    if ((rule.return_offset != 0 &&
         !unwind_load(capture, sp + (uintptr_t)rule.return_offset, &pc)) ||
        (rule.fp_offset != 0 && fp_address >= at->sp && !unwind_load(capture, fp_address, &fp))) {
        return UNWIND_PAST_COPY;
    }
    pc &= UNWIND_ADDRESS_BITS;
    *at = (struct xtc__interrupted){.pc = pc - 1, .sp = sp, .fp = fp};
    return pc != 0 ? UNWIND_ON : UNWIND_END;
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
        chain[count++] = at.pc;
        step = capture->n_stack_words != 0 ? unwind_step(capture, unwind_rule(cache, at.pc), &at)
                                           : UNWIND_END;
    }
    for (size_t i = 0; step == UNWIND_PAST_COPY && i < capture->n_frames; i++, frame += 2) {
        if (frame[0] >= at.sp && frame[1] != 0 && count < XTC__CAPTURE_FRAMES_MAX) {
            chain[count++] = (frame[1] & UNWIND_ADDRESS_BITS) - 1;
        }
    }
    return count;
}

static bool unwind_reaches_root(struct xtc__unwind_cache *cache, const struct xtc__capture *capture,
                                struct xtc__interrupted at) {
    uintptr_t end = capture->at.sp + capture->n_stack_words * sizeof(uintptr_t);
    struct xtc__frame_rule rule;

    do {
        rule = unwind_rule(cache, at.pc);
    } while (unwind_step(capture, rule, &at) == UNWIND_ON);
    /*
     * If the program was linked without an index of its unwind tables, the only sign of the
     * outermost frame is a zero frame pointer near the top of the stack.
     */
    return rule.base == XTC__FRAME_ROOT ||
           (at.fp == 0 && end - at.sp <= UNWIND_ROOT_WORDS * sizeof(uintptr_t));
}

/*
 * Guesses the frame pointer of `at`: an address in the stack from which unwinding reaches the
 * outermost frame. Returns 0 if there is none. Uninitialised buffers may contain old frames that
 * also pass that test, so it prefers a candidate whose call instruction matches the function.
 */
static uintptr_t unwind_search_fp(struct xtc__unwind_cache *cache,
                                  const struct xtc__capture *capture, struct xtc__interrupted at) {
    uintptr_t end = capture->at.sp + capture->n_stack_words * sizeof(uintptr_t);
    struct xtc__frame_rule rule = unwind_rule(cache, at.pc);
    enum xtc__call_match best = XTC__CALL_ELSEWHERE;
    uintptr_t found = 0;

    for (at.fp = at.sp; at.fp < end && best != XTC__CALL_EXACT; at.fp += sizeof(uintptr_t)) {
        struct xtc__interrupted caller = at;

        if (unwind_step(capture, rule, &caller) == UNWIND_ON &&
            unwind_reaches_root(cache, capture, caller) &&
            xtc__frame_rule_at(caller.pc).base != XTC__FRAME_UNKNOWN) {
            enum xtc__call_match match = xtc__call_site_match(caller.pc + 1, at.pc);

            if (found == 0 || match > best) {
                found = at.fp;
                best = match;
            }
        }
    }
    return found;
}

void xtc__unwind_find_fp(struct xtc__unwind_cache *cache, struct xtc__capture *capture) {
    struct xtc__interrupted at = capture->at;

    while (at.fp == 0) {
        struct xtc__frame_rule rule = unwind_rule(cache, at.pc);

        if (rule.base == XTC__FRAME_FROM_FP) {
            capture->at.fp = unwind_search_fp(cache, capture, at);
            return;
        }
        if (unwind_step(capture, rule, &at) != UNWIND_ON) {
            return;
        }
    }
}
