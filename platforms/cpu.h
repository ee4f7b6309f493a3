/* The few CPU-specific operations that must be inlined. */
#ifndef XTC_PLATFORMS_CPU_H
#define XTC_PLATFORMS_CPU_H

#include "platforms/compiler.h"

#if defined(__x86_64__)

/* The largest step that -fstack-clash-protection takes without touching the stack. */
#define XTC_STACK_PROBE_STEP ((size_t)4 << 10)

XTC_INLINE void xtc__cpu_relax(void) {
    __asm__ volatile("pause");
}

#elif defined(__aarch64__)

#define XTC_STACK_PROBE_STEP ((size_t)64 << 10)

XTC_INLINE void xtc__cpu_relax(void) {
    __asm__ volatile("isb");
}

#else
#error "libxtc runs on x86-64 and aarch64"
#endif

#endif
