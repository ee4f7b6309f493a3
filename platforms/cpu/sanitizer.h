/*
 * What ASan, TSan and valgrind must be told about stacks, switches and locks. The ASan calls
 * compile to nothing in a build without it. TSan and valgrind are found at run time.
 */
#ifndef XTC_PLATFORMS_CPU_SANITIZER_H
#define XTC_PLATFORMS_CPU_SANITIZER_H

#include "platforms/compiler.h"

#if defined(__has_feature)
#define XTC_HAS_FEATURE(name) __has_feature(name)
#else
#define XTC_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || XTC_HAS_FEATURE(address_sanitizer)
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#define XTC_ASAN 1
#define XTC_IF_ASAN(...) __VA_ARGS__
#else
#define XTC_ASAN 0
#define XTC_IF_ASAN(...) ((void)0)
#endif

#if defined(__SANITIZE_THREAD__) || XTC_HAS_FEATURE(thread_sanitizer)
#define XTC_TSAN 1
#else
#define XTC_TSAN 0
#endif

#if XTC_ASAN || XTC_TSAN
#define XTC_SANITIZED 1
#else
#define XTC_SANITIZED 0
#endif

XTC_BEGIN_DECLS

/*
 * A program that is built with TSan may link a libxtc that is not. TSan then sees none of the
 * library's atomic operations, and would take whatever they order for a race. So the references to
 * its runtime are weak, and where that is present it is told of each such ordering.
 */
#if XTC_TSAN || defined(__linux__)
#define XTC__TSAN_CALL __attribute__((weak, visibility("default")))
XTC__TSAN_CALL void __tsan_acquire(void *address);
XTC__TSAN_CALL void __tsan_release(void *address);
XTC__TSAN_CALL void *__tsan_get_current_fiber(void);
XTC__TSAN_CALL void *__tsan_create_fiber(unsigned flags);
XTC__TSAN_CALL void __tsan_destroy_fiber(void *fiber);
XTC__TSAN_CALL void __tsan_switch_to_fiber(void *fiber, unsigned flags);
#define XTC_UNDER_TSAN (XTC_TSAN || XTC_UNLIKELY(__tsan_switch_to_fiber != NULL))
#define XTC_IF_TSAN(...) (XTC_UNDER_TSAN ? (void)(__VA_ARGS__) : (void)0)
#else
#define XTC_UNDER_TSAN 0
#define XTC_IF_TSAN(...) ((void)0)
#endif

#define XTC_UNDER_SANITIZER (XTC_ASAN || XTC_UNDER_TSAN)

static inline bool xtc__tsan_needs_telling(void) {
    return !XTC_TSAN && XTC_UNDER_TSAN;
}

#if XTC_TSAN || !defined(__linux__)
#define XTC__TSAN_TELL(function, address) ((void)(address))
#elif defined(__x86_64__) && !defined(__clang_analyzer__)
/*
 * An ordinary call would give every fast path that takes a lock a stack frame. This one steps over
 * the red zone, and goes through a routine that saves the integer registers.
 */
#define XTC__TSAN_TELL(function, address)                                                          \
    do {                                                                                           \
        if (XTC_UNDER_TSAN) {                                                                      \
            __asm__ volatile("lea -128(%%rsp), %%rsp; push %0; push %1;"                           \
                             "call xtc__call_saving_registers; lea 144(%%rsp), %%rsp"              \
                             :                                                                     \
                             : "r"(address), "r"(function)                                         \
                             : "cc", "memory", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5",     \
                               "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", \
                               "xmm14", "xmm15");                                                  \
        }                                                                                          \
    } while (0)
#else
#define XTC__TSAN_TELL(function, address) XTC_IF_TSAN(function((void *)(uintptr_t)(address)))
#endif

/* For TSan, all that comes before a release of an address precedes all after a later acquire. */
XTC_INLINE void xtc__tsan_release(const void *address) {
    XTC__TSAN_TELL(__tsan_release, address);
}

XTC_INLINE void xtc__tsan_acquire(const void *address) {
    XTC__TSAN_TELL(__tsan_acquire, address);
}

/* One stack, as the sanitizers know it: a fiber's, or the thread's own. */
struct xtc__san_stack {
    const void *bottom;
    size_t bytes;
    void *asan_fake_stack;
    void *tsan_fiber;
};

static inline void xtc__san_fiber_begin(struct xtc__san_stack *stack, void *bottom, size_t bytes) {
    (void)stack, (void)bottom, (void)bytes;
    XTC_IF_ASAN(stack->bottom = bottom, stack->bytes = bytes, stack->asan_fake_stack = NULL);
    XTC_IF_TSAN(stack->tsan_fiber = __tsan_create_fiber(0));
}

/*
 * Tells the sanitizers that a fiber has ended. Call it from another stack. A fiber ends without
 * returning from its frames, so this also removes the poison that ASan left in them.
 */
static inline void xtc__san_fiber_end(struct xtc__san_stack *stack) {
    (void)stack;
    XTC_IF_ASAN(__asan_unpoison_memory_region(stack->bottom, stack->bytes));
    XTC_IF_TSAN(__tsan_destroy_fiber(stack->tsan_fiber));
}

/* Describes the calling thread's own stack. ASan fills in the bounds at the first switch. */
static inline void xtc__san_thread_begin(struct xtc__san_stack *stack) {
    (void)stack;
    XTC_IF_ASAN(stack->bottom = NULL);
    XTC_IF_TSAN(stack->tsan_fiber = __tsan_get_current_fiber());
}

XTC_INLINE void xtc__san_before_switch(struct xtc__san_stack *from, bool from_returns,
                                       struct xtc__san_stack *to) {
    (void)from, (void)from_returns, (void)to;
    XTC_IF_ASAN(__sanitizer_start_switch_fiber(from_returns ? &from->asan_fake_stack : NULL,
                                               to->bottom, to->bytes));
    XTC_IF_TSAN(__tsan_switch_to_fiber(to->tsan_fiber, 0));
}

/*
 * Call this just after a switch. If `from` is not NULL, it is given the bounds of the stack that
 * the switch came from.
 */
XTC_INLINE void xtc__san_after_switch(struct xtc__san_stack *self, struct xtc__san_stack *from) {
    (void)self, (void)from;
    XTC_IF_ASAN(__sanitizer_finish_switch_fiber(self->asan_fake_stack, from ? &from->bottom : NULL,
                                                from ? &from->bytes : NULL));
}

/*
 * Makes the leak checker scan this memory for pointers, as it scans a thread's stack. It is for
 * suspended stacks and other memory that does not come from malloc.
 */
static inline void xtc__san_keep_reachable(const void *start, size_t bytes) {
    (void)start, (void)bytes;
    XTC_IF_ASAN(__lsan_register_root_region(start, bytes));
}

static inline void xtc__san_forget_reachable(const void *start, size_t bytes) {
    (void)start, (void)bytes;
    XTC_IF_ASAN(__lsan_unregister_root_region(start, bytes));
}

/*
 * Makes ASan report any access to this memory. Unpoison the memory before unmapping it, or the
 * poison stays on the addresses.
 */
static inline void xtc__san_poison(void *start, size_t bytes) {
    (void)start, (void)bytes;
    XTC_IF_ASAN(__asan_poison_memory_region(start, bytes));
}

static inline void xtc__san_unpoison(void *start, size_t bytes) {
    (void)start, (void)bytes;
    XTC_IF_ASAN(__asan_unpoison_memory_region(start, bytes));
}

/*
 * Registers `fn` to be called if ASan ends the program, which it does without raising a signal or
 * running exit handlers.
 */
static inline void xtc__san_on_death(void (*fn)(void)) {
    (void)fn;
    XTC_IF_ASAN(__sanitizer_set_death_callback(fn));
}

/* Makes a valgrind client request and returns its result, or 0 when not under valgrind. */
uintptr_t xtc__valgrind_request(uintptr_t request, uintptr_t arg1, uintptr_t arg2);

static inline bool xtc__under_valgrind(void) {
    return xtc__valgrind_request(0x1001, 0, 0) != 0;
}

static inline void xtc__valgrind_add_stack(void *bottom, size_t bytes) {
    (void)xtc__valgrind_request(0x1501, (uintptr_t)bottom, (uintptr_t)bottom + bytes - 1);
}

/*
 * Whether valgrind is running its memcheck tool. This makes a request that only memcheck answers,
 * and that has no effect: it marks zero bytes as defined.
 */
static inline bool xtc__under_memcheck(void) {
    return xtc__under_valgrind() && xtc__valgrind_request(0x4d430002, 0, 0) != 0;
}

XTC_END_DECLS

#endif
