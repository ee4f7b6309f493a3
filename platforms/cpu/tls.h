/*
 * Thread-local variables whose address the optimiser cannot cache across a fiber switch.
 *
 * Compilers assume that a function stays on one thread, and so compute the address of a
 * thread-local once. After a fiber migrates, that address belongs to another thread.
 * XTC_TLS_DECLARE(type, name) declares `type *name(void)`, which computes the address again at
 * every call, even under LTO. Exactly one file must contain the matching XTC_TLS_DEFINE.
 */
#ifndef XTC_PLATFORMS_CPU_TLS_H
#define XTC_PLATFORMS_CPU_TLS_H

#include "platforms/compiler.h"

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type */
#if defined(__x86_64__) && defined(__GLIBC__)

/*
 * This is the initial-exec TLS model, written in assembly. It works in a dlopen'ed library too,
 * since glibc reserves a little space for such variables.
 *
 * LTO does not see a name that is used only in assembly. So each access also refers to an anchor
 * variable, which costs no instruction and makes the linker take the defining file from the
 * archive.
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

/* Reads `name()->field`, which must be a pointer, with one dependent load fewer. */
#define XTC_TLS_LOAD(type, name, field)                                                            \
    __extension__({                                                                                \
        __typeof__(name()->field) tls_value;                                                       \
        __asm__ volatile("movq " #name "_tls@gottpoff(%%rip), %0\n\tmovq %%fs:%c1(%0), %0"         \
                         : "=r"(tls_value) : "i"(offsetof(type, field)), "m"(name##_anchor)        \
                         : "memory");                                                              \
        tls_value;                                                                                 \
    })

/* Does `name()->flag = false` and then XTC_TLS_LOAD, for only one more instruction. */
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
        __asm__ volatile("" : "+r"(address)); /* stops the compiler from merging calls */    \
        return address;                                                                            \
    }

#endif
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

#endif
