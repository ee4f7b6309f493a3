/*
 * Fiber stacks. A spawn only reserves one, which cannot then fail to exist; the fiber takes it when
 * it first runs. So a batch of short fibers shares one warm stack.
 *
 * A size class is a power of two, from XTC_STACK_MIN up. A stack is known by its top, the end of
 * its memory. No lock may be held in any of these calls.
 */
#ifndef XTC_MEM_STACK_H
#define XTC_MEM_STACK_H

#include <xtc_async.h>

#include "xtc/mem/cache.h"

XTC_BEGIN_DECLS

/*
 * How far below a stack its guard reaches: a whole number of pages on every system. The C library
 * has frames of tens of KiB that it does not probe, and they would step over a smaller guard.
 */
enum { XTC__STACK_GUARD_BYTES = 64 << 10 };

static inline size_t xtc__stack_bytes(unsigned size_class) {
    return XTC_STACK_MIN << size_class;
}

extern XTC_HIDDEN int xtc__stack_default_class; /* atomic */

int xtc__stack_class_for(const char *call, size_t bytes);

/* The class that holds `bytes`, or the default one for 0. XTC_E_RANGE is an error of `call`. */
static inline int xtc__stack_class(const char *call, size_t bytes) {
    return XTC_LIKELY(bytes == 0) ? XTC_LOAD(&xtc__stack_default_class, RELAXED)
                                  : xtc__stack_class_for(call, bytes);
}

/* How many stacks or reservations move at a time. A thread keeps at most twice as many. */
static inline uint32_t xtc__stack_batch(unsigned size_class) {
    static const uint8_t batches[XTC__STACK_CLASSES] = {129, 65, 33, 33, 33, 9, 3, 1, 1,
                                                        1,   1,  1,  1,  1,  1, 1, 1};

    return batches[size_class];
}

int xtc__stack_reserve_slow(const char *call, unsigned size_class);
void xtc__stack_unreserve_slow(unsigned size_class);

/* Charges and reserves a stack. With a NULL `call` it may go past the cap, and sets no error. */
static inline int xtc__stack_reserve(const char *call, unsigned size_class) {
    struct xtc__cache *cache = xtc__cache_enter();

    if (XTC_UNLIKELY(!xtc__cache_is_quick(cache) || cache->stacks[size_class].n_credits == 0)) {
        return xtc__stack_reserve_slow(call, size_class);
    }
    XTC_OWNER_ADD(&cache->used_bytes, (int64_t)xtc__stack_bytes(size_class));
    cache->stacks[size_class].n_credits--;
    return XTC_OK;
}

static inline void xtc__stack_unreserve(unsigned size_class) {
    struct xtc__cache *cache = xtc__cache_enter();

    if (XTC_UNLIKELY(!xtc__cache_is_quick(cache) ||
                     cache->stacks[size_class].n_credits >= 2 * xtc__stack_batch(size_class))) {
        xtc__stack_unreserve_slow(size_class);
    } else {
        XTC_OWNER_ADD(&cache->used_bytes, -(int64_t)xtc__stack_bytes(size_class));
        cache->stacks[size_class].n_credits++;
    }
}

/* Turns a reservation into a stack. NULL, if the kernel has no memory for its guard, keeps it. */
char *xtc__stack_take(unsigned size_class);

/* Gives back a stack and its reservation. */
void xtc__stack_give(unsigned size_class, char *top);

/* For tests: act as on a kernel with no guard regions. Call it before the first reservation. */
void xtc__stack_force_mprotect(void);

XTC_END_DECLS

#endif
