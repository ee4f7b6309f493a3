/* The context switch. A suspended context is its stack pointer; all else is on that stack. */
#ifndef XTC_PLATFORMS_CPU_CONTEXT_H
#define XTC_PLATFORMS_CPU_CONTEXT_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/*
 * Prepares the stack that ends at `top` (16-byte aligned) so that the first switch to the result
 * calls `entry(arg)`, with default floating-point modes. `entry` must not return.
 */
void *xtc__context_make(void *top, void (*entry)(void *arg), void *arg);

/*
 * Saves the callee-saved registers and floating-point modes, stores `*from`, and resumes `*to`.
 * The two may be the same.
 */
XTC_HIDDEN void xtc__context_switch(void **from, void *const *to);

/* Abandons the calling context for a new one, as above. `top` may be that of the caller's stack. */
XTC_HIDDEN XTC_NORETURN void xtc__context_restart(void *top, void (*entry)(void *arg), void *arg);

/* Where a suspended context will go on, and its stack and frame pointers there. */
void xtc__context_read(const void *saved, uintptr_t *pc, uintptr_t *sp, uintptr_t *fp);

/* Whether the CPU checks this thread's returns against a shadow stack, which no switch moves. */
bool xtc__context_has_shadow_stack(void);

XTC_END_DECLS

/* Frames a function in file-scope assembly. */
#if defined(__APPLE__)
#define XTC_ASM_BEGIN(name)                                                                        \
    ".text\n.p2align 4\n.globl _" #name "\n.private_extern _" #name "\n_" #name ":\n"              \
    ".cfi_startproc\n"
#define XTC_ASM_END(name) ".cfi_endproc\n"
#else
#define XTC_ASM_BEGIN(name)                                                                        \
    ".pushsection .text\n.p2align 4\n.globl " #name "\n.hidden " #name "\n"                        \
    ".type " #name ", %function\n" #name ":\n.cfi_startproc\n"
#define XTC_ASM_END(name) ".cfi_endproc\n.size " #name ", .-" #name "\n.popsection\n"
#endif

#endif
