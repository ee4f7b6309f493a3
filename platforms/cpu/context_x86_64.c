/*
 * The context switch for x86-64 (the System V calling convention).
 *
 * It does not switch shadow stacks. So this file is built with -fcf-protection=none, and a program
 * that links it is not marked as supporting them.
 */
#include "platforms/cpu/context.h"

/* The registers that xtc__context_switch saves, as they lie at a suspended stack pointer. */
struct switch_frame {
    uint32_t mxcsr;
    uint16_t x87_control;
    uint16_t unused;
    uint64_t r15, r14, r13, r12, rbx, rbp;
    uint64_t return_address;
};

enum { DEFAULT_MXCSR = 0x1f80, DEFAULT_X87_CONTROL = 0x037f };

XTC_HIDDEN void xtc__context_start(void);

/* clang-format off */
#define SWITCH_PUSH(reg) "pushq %" #reg "\n.cfi_adjust_cfa_offset 8\n.cfi_rel_offset %" #reg ", 0\n"
#define SWITCH_POP(reg) "popq %" #reg "\n.cfi_adjust_cfa_offset -8\n.cfi_restore %" #reg "\n"

/*
 * Both stacks have the same frame layout, so the unwind information stays valid when the stack
 * pointer changes.
 *
 * Loading the floating-point modes is slow and they seldom differ, so they are loaded only if they
 * do. The comparison ignores the low six bits of MXCSR, which are status flags that no call
 * preserves.
 *
 * Ending in `ret` keeps the CPU's return predictor correct when both fibers parked through the same
 * calls.
 */
__asm__(
    XTC_ASM_BEGIN(xtc__context_switch)
    SWITCH_PUSH(rbp) SWITCH_PUSH(rbx) SWITCH_PUSH(r12)
    SWITCH_PUSH(r13) SWITCH_PUSH(r14) SWITCH_PUSH(r15)
    "subq $8, %rsp\n.cfi_adjust_cfa_offset 8\n"
    "stmxcsr (%rsp)\n"
    "fnstcw 4(%rsp)\n"
    "movl (%rsp), %eax\n"
    "movzwl 4(%rsp), %ecx\n"
    "movq %rsp, (%rdi)\n"
    "movq (%rsi), %rsp\n"
    "xorl (%rsp), %eax\n"
    "xorw 4(%rsp), %cx\n"
    "andl $0xffc0, %eax\n"
    "orl %ecx, %eax\n"
    "jnz 2f\n"
    "1:\n.cfi_remember_state\n"
    "addq $8, %rsp\n.cfi_adjust_cfa_offset -8\n"
    SWITCH_POP(r15) SWITCH_POP(r14) SWITCH_POP(r13)
    SWITCH_POP(r12) SWITCH_POP(rbx) SWITCH_POP(rbp)
    "ret\n"
    "2:\n.cfi_restore_state\n"
    "ldmxcsr (%rsp)\n"
    "fldcw 4(%rsp)\n"
    "jmp 1b\n"
    XTC_ASM_END(xtc__context_switch)

    /*
     * Each fiber's outermost frame. Its undefined return address and zero frame pointer stop every
     * unwinder.
     */
    XTC_ASM_BEGIN(xtc__context_start)
    ".cfi_undefined %rip\n"
    "nop\n" /* unwinders look one byte before a return address */
    "movq %r12, %rdi\n"
    "callq *%rbx\n"
    "ud2\n"
    XTC_ASM_END(xtc__context_start)

    XTC_ASM_BEGIN(xtc__context_restart)
    ".cfi_undefined %rip\n"
    "xorl %ebp, %ebp\n"
    "leaq -16(%rdi), %rsp\n"
    "stmxcsr 8(%rsp)\n"
    "fnstcw 12(%rsp)\n"
    "movl 8(%rsp), %eax\n"
    "movzwl 12(%rsp), %ecx\n"
    "andl $0xffc0, %eax\n"
    "xorl $0x1f80, %eax\n"
    "xorl $0x037f, %ecx\n"
    "orl %ecx, %eax\n"
    "jnz 2f\n"
    "1:\n"
    "movq %rdx, %rdi\n"
    "callq *%rsi\n"
    "ud2\n"
    "2:\n"
    "movl $0x1f80, 8(%rsp)\n"
    "movw $0x037f, 12(%rsp)\n"
    "ldmxcsr 8(%rsp)\n"
    "fldcw 12(%rsp)\n"
    "jmp 1b\n"
    XTC_ASM_END(xtc__context_restart)

    /*
     * Calls the function that was pushed last, with the argument that was pushed before it, and
     * changes no integer register (sanitizer.h). The stack need not be aligned.
     */
    XTC_ASM_BEGIN(xtc__call_saving_registers)
    ".cfi_undefined %rip\n"
    "pushq %rbp\n"
    "movq %rsp, %rbp\n"
    "pushq %rax; pushq %rcx; pushq %rdx; pushq %rsi; pushq %rdi\n"
    "pushq %r8; pushq %r9; pushq %r10; pushq %r11\n"
    "andq $-16, %rsp\n"
    "movq 24(%rbp), %rdi\n"
    "callq *16(%rbp)\n"
    "leaq -72(%rbp), %rsp\n"
    "popq %r11; popq %r10; popq %r9; popq %r8\n"
    "popq %rdi; popq %rsi; popq %rdx; popq %rcx; popq %rax\n"
    "popq %rbp\n"
    "ret\n"
    XTC_ASM_END(xtc__call_saving_registers));
/* clang-format on */

void *xtc__context_make(void *top, void (*entry)(void *arg), void *arg) {
    uint64_t *root = (uint64_t *)top - 2;
    struct switch_frame *frame = (struct switch_frame *)root - 1;

    root[0] = 0;
    frame->mxcsr = DEFAULT_MXCSR;
    frame->x87_control = DEFAULT_X87_CONTROL;
    frame->r12 = (uintptr_t)arg;
    frame->rbx = (uintptr_t)entry;
    frame->rbp = 0;
    frame->return_address = (uintptr_t)xtc__context_start + 1;
    return frame;
}

__attribute__((no_sanitize("address", "thread"))) void
xtc__context_read(const void *saved, uintptr_t *pc, uintptr_t *sp, uintptr_t *fp) {
    const struct switch_frame *frame = saved;

    *pc = frame->return_address;
    *sp = (uintptr_t)(frame + 1);
    *fp = frame->rbp;
}

bool xtc__context_has_shadow_stack(void) {
    uint64_t pointer = 0;

    /* This is rdsspq, which reads the shadow stack pointer, and does nothing if there is none. */
    __asm__ volatile(".byte 0xf3, 0x48, 0x0f, 0x1e, 0xc8" : "+a"(pointer));
    return pointer != 0;
}
