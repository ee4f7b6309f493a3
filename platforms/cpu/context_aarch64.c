/* The context switch for aarch64 (the AAPCS64 calling convention). */
#include "platforms/cpu/context.h"

/* The registers that xtc__context_switch saves, as they lie at a suspended stack pointer. */
struct switch_frame {
    uint64_t x29, x30;
    uint64_t x19_to_x28[10];
    uint64_t d8_to_d15[8];
    uint64_t fpcr;
    uint64_t unused;
};

XTC_HIDDEN void xtc__context_start(void);

/* clang-format off */
#define SWITCH_SAVE(a, b, at)                                                                      \
    "stp " #a ", " #b ", [sp, #" #at "]\n"                                                         \
    ".cfi_rel_offset " #a ", " #at "\n.cfi_rel_offset " #b ", " #at " + 8\n"
#define SWITCH_LOAD(a, b, at)                                                                      \
    "ldp " #a ", " #b ", [sp, #" #at "]\n.cfi_restore " #a "\n.cfi_restore " #b "\n"
#define SWITCH_PAIRS(op)                                                                           \
    op(x29, x30, 0) op(x19, x20, 16) op(x21, x22, 32) op(x23, x24, 48) op(x25, x26, 64)            \
    op(x27, x28, 80) op(d8, d9, 96) op(d10, d11, 112) op(d12, d13, 128) op(d14, d15, 144)

/*
 * Both stacks have the same frame layout, so the unwind information stays valid when the stack
 * pointer changes. Writing FPCR can drain the pipeline, so it is written only if it differs.
 */
__asm__(
    XTC_ASM_BEGIN(xtc__context_switch)
    "hint #34\n" /* bti c: a linker's veneer may reach this through a register */
    "sub sp, sp, #176\n.cfi_adjust_cfa_offset 176\n"
    SWITCH_PAIRS(SWITCH_SAVE)
    "mrs x9, fpcr\n"
    "str x9, [sp, #160]\n"
    "mov x10, sp\n"
    "str x10, [x0]\n"
    "ldr x10, [x1]\n"
    "mov sp, x10\n"
    "ldr x10, [sp, #160]\n"
    "cmp x9, x10\n"
    "b.eq 1f\n"
    "msr fpcr, x10\n"
    "1:\n"
    SWITCH_PAIRS(SWITCH_LOAD)
    "add sp, sp, #176\n.cfi_adjust_cfa_offset -176\n"
    "ret\n"
    XTC_ASM_END(xtc__context_switch)

    /*
     * Each fiber's outermost frame. Its undefined return address and zero frame pointer stop every
     * unwinder.
     */
    XTC_ASM_BEGIN(xtc__context_start)
    ".cfi_undefined x30\n"
    "nop\n" /* unwinders look one instruction before a return address */
    "mov x0, x20\n"
    "blr x19\n"
    "brk #0\n"
    XTC_ASM_END(xtc__context_start)

    XTC_ASM_BEGIN(xtc__context_restart)
    ".cfi_undefined x30\n"
    "hint #34\n"
    "mov x29, #0\n"
    "mov sp, x0\n"
    "mrs x9, fpcr\n"
    "cbz x9, 1f\n"
    "msr fpcr, xzr\n"
    "1:\n"
    "mov x0, x2\n"
    "blr x1\n"
    "brk #0\n"
    XTC_ASM_END(xtc__context_restart));
/* clang-format on */

void *xtc__context_make(void *top, void (*entry)(void *arg), void *arg) {
    struct switch_frame *frame = (struct switch_frame *)top - 1;

    frame->x29 = 0;
    frame->x30 = (uintptr_t)xtc__context_start + 4;
    frame->x19_to_x28[0] = (uintptr_t)entry;
    frame->x19_to_x28[1] = (uintptr_t)arg;
    frame->fpcr = 0;
    return frame;
}

__attribute__((no_sanitize("address", "thread"))) void
xtc__context_read(const void *saved, uintptr_t *pc, uintptr_t *sp, uintptr_t *fp) {
    const struct switch_frame *frame = saved;

    *pc = frame->x30;
    *sp = (uintptr_t)(frame + 1);
    *fp = frame->x29;
}

bool xtc__context_has_shadow_stack(void) {
    register uint64_t features __asm__("x16") = 1;

    __asm__ volatile("hint #40" : "+r"(features)); /* chkfeat: clears bit 0 if there is one */
    return features == 0;
}
