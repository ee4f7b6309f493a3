/* The few CPU-specific operations that must be inlined. */
#ifndef XTC_PLATFORMS_CPU_CPU_H
#define XTC_PLATFORMS_CPU_CPU_H

#include "platforms/compiler.h"

#if defined(__x86_64__)

/* The largest step that -fstack-clash-protection takes without touching the stack. */
#define XTC_STACK_PROBE_STEP ((size_t)4 << 10)

static inline void xtc__cpu_relax(void) {
    __asm__ volatile("pause");
}

/* Starts to fetch a cache line for writing. A CPU without this instruction ignores it. */
static inline void xtc__cpu_prefetch_to_write(const void *address) {
    __asm__("prefetchw (%0)" : : "r"(address));
}

/* Restores the default floating-point modes, and clears the exception flags. */
static inline void xtc__cpu_reset_fp(void) {
    const uint32_t default_mxcsr = 0x1f80;

    __asm__ volatile("fninit; ldmxcsr %0" : : "m"(default_mxcsr));
}

/* Gets the caller's program counter, stack pointer and frame pointer. */
XTC_INLINE void xtc__cpu_here(uintptr_t *pc, uintptr_t *sp, uintptr_t *fp) {
    __asm__ volatile("mov %%rbp, %2; mov %%rsp, %1; lea 0(%%rip), %0"
                     : "=r"(*pc), "=r"(*sp), "=r"(*fp));
}

/*
 * Reads the CPU's counter. That costs a third as much as reading the system's clock, but its rate
 * depends on the CPU.
 */
static inline uint64_t xtc__cpu_counter(void) {
    return __builtin_ia32_rdtsc();
}

/* Whether xtc__cpu_counter() runs at the same rate in every power state. */
static inline bool xtc__cpu_counter_is_steady(void) {
    uint32_t leaf = 0x80000007, ebx, ecx = 0, features;

    __asm__("cpuid" : "+a"(leaf), "=b"(ebx), "+c"(ecx), "=d"(features));
    return (features & 1U << 8) != 0;
}

#elif defined(__aarch64__)

#define XTC_STACK_PROBE_STEP ((size_t)64 << 10)

static inline void xtc__cpu_relax(void) {
    __asm__ volatile("isb");
}

static inline void xtc__cpu_prefetch_to_write(const void *address) {
    __builtin_prefetch(address, 1);
}

static inline void xtc__cpu_reset_fp(void) {
    __asm__ volatile("msr fpcr, xzr\n\tmsr fpsr, xzr");
}

XTC_INLINE void xtc__cpu_here(uintptr_t *pc, uintptr_t *sp, uintptr_t *fp) {
    __asm__ volatile("mov %2, x29\n\tmov %1, sp\n1:\tadr %0, 1b" : "=r"(*pc), "=r"(*sp), "=r"(*fp));
}

static inline uint64_t xtc__cpu_counter(void) {
    uint64_t ticks;

    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

static inline bool xtc__cpu_counter_is_steady(void) {
    return true;
}

#else
#error "libxtc runs on x86-64 and aarch64"
#endif

#endif
