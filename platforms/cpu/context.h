/*
 * The context switch. A suspended context is represented by its stack pointer alone, since its
 * registers are saved on its stack.
 */
#ifndef XTC_PLATFORMS_CPU_CONTEXT_H
#define XTC_PLATFORMS_CPU_CONTEXT_H

#include "platforms/compiler.h"

/*
 * Prepares the stack that ends at `top` (16-byte aligned) so that the first switch to the result
 * calls `entry(arg)`, with default floating-point modes. `entry` must not return.
 */
void *xtc__context_make(void *top, void (*entry)(void *arg), void *arg);

/*
 * Suspends the calling context, storing it in `*from`, and resumes `*to`. It saves the callee-saved
 * registers and the floating-point modes. `from` and `to` may be the same.
 */
XTC_HIDDEN void xtc__context_switch(void **from, void *const *to);

/*
 * Abandons the calling context and calls `entry(arg)` on the stack that ends at `top`, in the state
 * that xtc__context_make() describes. That may be the caller's own stack.
 */
XTC_HIDDEN XTC_NORETURN void xtc__context_restart(void *top, void (*entry)(void *arg), void *arg);

/* Gets the address at which a suspended context will resume, and its stack and frame pointers. */
void xtc__context_read(const void *saved, uintptr_t *pc, uintptr_t *sp, uintptr_t *fp);

/*
 * Whether the CPU checks this thread's returns against a shadow stack. The switch does not support
 * shadow stacks, so fibers cannot run on such a thread.
 */
bool xtc__context_has_shadow_stack(void);

/* These begin and end the definition of a hidden function in file-scope assembly. */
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
