/* Compiler attributes, and the macros for atomic access to variables that threads share. */
#ifndef XTC_PLATFORMS_COMPILER_H
#define XTC_PLATFORMS_COMPILER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define XTC_BEGIN_DECLS extern "C" {
#define XTC_END_DECLS }
#else
#define XTC_BEGIN_DECLS
#define XTC_END_DECLS
#endif

#define XTC_LIKELY(x) __builtin_expect(!!(x), 1)
#define XTC_UNLIKELY(x) __builtin_expect(!!(x), 0)
/* Use XTC_INLINE only where a benchmark shows that it helps, or where a call would be wrong. */
#define XTC_INLINE static inline __attribute__((always_inline))
#define XTC_NOINLINE __attribute__((noinline))
#define XTC_COLD __attribute__((cold, noinline))
#define XTC_NORETURN __attribute__((noreturn))
#define XTC_HIDDEN __attribute__((visibility("hidden")))
#define XTC_PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))

/*
 * XTC_PROBE_SITE marks a function that contains a probe site. The compiler must not inline or clone
 * such a function, since perf cannot enable a probe that has two sites. Nor may --gc-sections drop
 * it, since the ELF note that describes the site would remain.
 *
 * XTC_OPAQUE hides a variable's value from the optimiser, which would otherwise copy a probe site
 * into each branch that sets the variable. In a build without probes, both macros do nothing.
 */
#if defined(XTC_PROBES_SDT) || defined(XTC_HAVE_DTRACE)
#if defined(__ELF__) && __has_attribute(retain)
#define XTC__RETAIN __attribute__((retain))
#else
#define XTC__RETAIN
#endif
#if defined(__clang__)
#define XTC_PROBE_SITE XTC__RETAIN __attribute__((noinline))
#else
#define XTC_PROBE_SITE XTC__RETAIN __attribute__((noinline, noclone))
#endif
#define XTC_OPAQUE(variable) __asm__("" : "+r"(variable))
#else
#define XTC_PROBE_SITE
#define XTC_OPAQUE(variable) ((void)(variable))
#endif

#define XTC_CACHE_LINE 64
#define XTC_CACHE_ALIGNED __attribute__((aligned(XTC_CACHE_LINE)))

#define XTC_CONTAINER_OF(ptr, type, member) ((type *)(void *)((char *)(ptr)-offsetof(type, member)))

/*
 * The exploring build (tools/bazel/exploring.bzl) is for finding races by simulation. It shrinks
 * each capacity, so that small programs fill it, and lets a simulation switch threads before each
 * atomic operation. Operations in xtc/mem are not switch points, because the paths that the
 * allocator takes depend on everything that the program has done before.
 */
#ifdef XTC_EXPLORING
#define XTC_CAPACITY(usual, tiny) (tiny)
void xtc__before_atomic(void); /* in xtc/sim/seam.c */
#else
#define XTC_CAPACITY(usual, tiny) (usual)
#endif

#ifdef XTC_SWITCH_POINTS
#define XTC__ATOMIC(operation)                                                                     \
    (__builtin_strstr(__FILE__, "xtc/mem/") == NULL ? xtc__before_atomic() : (void)0, operation)
#else
#define XTC__ATOMIC(operation) operation
#endif

/*
 * Atomic operations. They work on plain integers and pointers, not on _Atomic types, so that C++
 * tests can include the internal headers.
 */
#define XTC_LOAD(ptr, order) XTC__ATOMIC(__atomic_load_n(ptr, __ATOMIC_##order))
#define XTC_STORE(ptr, value, order) XTC__ATOMIC(__atomic_store_n(ptr, value, __ATOMIC_##order))
#define XTC_SWAP(ptr, value, order) XTC__ATOMIC(__atomic_exchange_n(ptr, value, __ATOMIC_##order))
#define XTC_FETCH_ADD(ptr, value, order)                                                           \
    XTC__ATOMIC(__atomic_fetch_add(ptr, value, __ATOMIC_##order))
#define XTC_FETCH_SUB(ptr, value, order)                                                           \
    XTC__ATOMIC(__atomic_fetch_sub(ptr, value, __ATOMIC_##order))
#define XTC_FETCH_OR(ptr, value, order) XTC__ATOMIC(__atomic_fetch_or(ptr, value, __ATOMIC_##order))
#define XTC_FETCH_AND(ptr, value, order)                                                           \
    XTC__ATOMIC(__atomic_fetch_and(ptr, value, __ATOMIC_##order))
/* A strong compare-and-swap. On failure it stores the current value in `*expected` (relaxed). */
#define XTC_CAS(ptr, expected, value, order)                                                       \
    XTC__ATOMIC(__atomic_compare_exchange_n(ptr, expected, value, false, __ATOMIC_##order,         \
                                            __ATOMIC_RELAXED))

/*
 * A relaxed load and store at which a simulation never switches threads. They are for values that
 * only inspection, assertions and other observers act on.
 */
#define XTC_PEEK(ptr) __atomic_load_n(ptr, __ATOMIC_RELAXED)
#define XTC_POKE(ptr, value) __atomic_store_n(ptr, value, __ATOMIC_RELAXED)

/*
 * Whether any of `bits`, which must lie in the low byte, is set in `*ptr`. It reads as XTC_PEEK
 * does, but on x86-64 it tests the byte in memory without loading it into a register.
 */
#if defined(__x86_64__) && !defined(__clang_analyzer__)
#define XTC_PEEK_BITS(ptr, bits)                                                                   \
    __extension__({                                                                                \
        bool xtc__any;                                                                             \
        __asm__ volatile("testb %2, %1"                                                            \
                         : "=@ccnz"(xtc__any)                                                      \
                         : "m"(*(const uint8_t *)(ptr)), "iq"((uint8_t)(bits)));                   \
        xtc__any;                                                                                  \
    })
#else
#define XTC_PEEK_BITS(ptr, bits) ((XTC_PEEK(ptr) & (bits)) != 0)
#endif

/*
 * Adds to a 64-bit counter that one thread writes and any thread reads. This needs only a relaxed
 * load and store. On x86-64 a plain add to memory does both in one instruction, but compilers do
 * not generate that from atomics.
 */
#if defined(__x86_64__) && !defined(__clang_analyzer__)
#define XTC_OWNER_ADD(ptr, value)                                                                  \
    __extension__({                                                                                \
        (void)sizeof(char[sizeof *(ptr) == 8 ? 1 : -1]);                                           \
        __asm__("addq %1, %0" : "+m"(*(ptr)) : "er"((int64_t)(value)) : "cc");                     \
    })
#else
#define XTC_OWNER_ADD(ptr, value) XTC_STORE(ptr, XTC_LOAD(ptr, RELAXED) + (value), RELAXED)
#endif

#endif
