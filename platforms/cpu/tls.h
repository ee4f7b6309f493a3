/*
 * A thread-local whose address the optimiser cannot keep across a fiber switch.
 *
 * Compilers assume that a function stays on one thread, and compute such an address once. After a
 * migration it is another thread's. XTC_TLS_DECLARE(type, name) gives `type *name(void)`, which
 * looks the address up anew at every call, also under LTO. One file holds XTC_TLS_DEFINE.
 */
#ifndef XTC_PLATFORMS_CPU_TLS_H
#define XTC_PLATFORMS_CPU_TLS_H

#include "platforms/compiler.h"

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type */
#if defined(__x86_64__) && defined(__GLIBC__)

/*
 * The initial-exec model, by hand. glibc keeps room for a few such bytes in a dlopen'ed library.
 * LTO does not see a name in assembly, so the anchor, which costs no instruction, is what has the
 * linker take the defining file out of the archive.
 */
#define XTC_TLS_DECLARE(type, name)                                                                \
    extern XTC_HIDDEN char name##_anchor;                                                          \
    XTC_INLINE type *name(void) {                                                                  \
        type *address;                                                                             \
        __asm__ volatile("movq %%fs:0, %0\n\taddq " #name "_tls@gottpoff(%%rip), %0"               \
                         : "=r"(address) : "m"(name##_anchor) : "cc");                             \
        return address;                                                                            \
    }
#define XTC_TLS_DEFINE(type, name)                                                                 \
    char name##_anchor;                                                                            \
    XTC_HIDDEN __attribute__((used)) __thread type name##_tls;

/* `name()->field` for a pointer field, with one dependent load less. */
#define XTC_TLS_LOAD(type, name, field)                                                            \
    __extension__({                                                                                \
        __typeof__(name()->field) tls_value;                                                       \
        __asm__ volatile("movq " #name "_tls@gottpoff(%%rip), %0\n\tmovq %%fs:%c1(%0), %0"         \
                         : "=r"(tls_value) : "i"(offsetof(type, field)), "m"(name##_anchor)        \
                         : "memory");                                                              \
        tls_value;                                                                                 \
    })

/* The same after `name()->flag = false`, which costs one instruction more. */
#define XTC_TLS_CLEAR_AND_LOAD(type, name, flag, field)                                            \
    __extension__({                                                                                \
        __typeof__(name()->field) tls_value;                                                       \
        __asm__ volatile("movq " #name "_tls@gottpoff(%%rip), %0\n\tmovb $0, %%fs:%c1(%0)\n\t"     \
                         "movq %%fs:%c2(%0), %0"                                                   \
                         : "=r"(tls_value) : "i"(offsetof(type, flag)),                            \
                           "i"(offsetof(type, field)), "m"(name##_anchor) : "memory");             \
        tls_value;                                                                                 \
    })

#define XTC_TLS_CLEAR(type, name, flag)                                                            \
    __extension__({                                                                                \
        uintptr_t tls_offset;                                                                      \
        __asm__ volatile("movq " #name "_tls@gottpoff(%%rip), %0\n\tmovb $0, %%fs:%c1(%0)"         \
                         : "=r"(tls_offset) : "i"(offsetof(type, flag)), "m"(name##_anchor)        \
                         : "memory");                                                              \
    })

#else

#define XTC_TLS_DECLARE(type, name) type *name(void);
#define XTC_TLS_LOAD(type, name, field) (name()->field)
#define XTC_TLS_CLEAR(type, name, flag)                                                            \
    (XTC_STORE(&name()->flag, false, RELAXED), __atomic_signal_fence(__ATOMIC_SEQ_CST))
#define XTC_TLS_CLEAR_AND_LOAD(type, name, flag, field)                                            \
    (XTC_TLS_CLEAR(type, name, flag), name()->field)
#define XTC_TLS_DEFINE(type, name)                                                                 \
    static __thread type name##_tls;                                                               \
    XTC_NOINLINE type *name(void) {                                                                \
        type *address = &name##_tls;                                                               \
        __asm__ volatile("" : "+r"(address)); /* or the call would be found pure, and merged */    \
        return address;                                                                            \
    }

#endif
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

#endif
