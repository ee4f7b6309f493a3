/*
 * What ASan, TSan and valgrind must be told about stacks and switches. The ASan and TSan calls
 * compile to nothing in a build without them; valgrind is found at run time.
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
#include <sanitizer/tsan_interface.h>
#define XTC_TSAN 1
#define XTC_IF_TSAN(...) __VA_ARGS__
#else
#define XTC_TSAN 0
#define XTC_IF_TSAN(...) ((void)0)
#endif

#if XTC_ASAN || XTC_TSAN
#define XTC_SANITIZED 1
#else
#define XTC_SANITIZED 0
#endif

XTC_BEGIN_DECLS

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
