/*
 * Fiber stacks. A spawn only reserves a stack, which guarantees that one will be available. The
 * fiber takes the stack when it first runs. So many short fibers that are spawned together can use
 * the same stack in turn, while it is still warm (resident in memory).
 *
 * Stack sizes are powers of two from XTC_STACK_MIN up, and each size is a class. A stack is
 * identified by its top, which is the address just past its memory. No stack is ever unmapped, so
 * one may still be read after its fiber has ended. The caller of any function here must hold no
 * lock.
 */
#ifndef XTC_MEM_STACK_H
#define XTC_MEM_STACK_H

#include <xtc_async.h>

#include "xtc/mem/cache.h"

XTC_BEGIN_DECLS

/*
 * The size of the guard below a stack, which is a whole number of pages on every system. The C
 * library has frames of tens of KiB that it does not probe, and they would step over a smaller
 * guard.
 */
enum { XTC__STACK_GUARD_BYTES = 64 << 10 };

static inline size_t xtc__stack_bytes(unsigned size_class) {
    return XTC_STACK_MIN << size_class;
}

/* What lies just above the fiber's part of a stack. It is zero in a cold stack. */
struct __attribute__((aligned(16))) xtc__stack_head {
    uint32_t guard; /* atomic; see guard_set.h */
};

/*
 * The head is at one of a few distances from the top (the stack's colour). Otherwise the busiest
 * cache lines of all stacks would compete for the same few cache sets.
 */
static inline struct xtc__stack_head *xtc__stack_head_of(char *top) {
    enum { COLOUR_BITS = 3, COLOUR_BYTES = 192 };
    uint32_t colour = (uint32_t)((uintptr_t)top >> 12) * UINT32_C(0x9e3779b1) >> (32 - COLOUR_BITS);

    return (struct xtc__stack_head *)(void *)(top - (size_t)colour * COLOUR_BYTES) - 1;
}

extern XTC_HIDDEN int xtc__stack_default_class; /* atomic */

int xtc__stack_class_for(const char *call, size_t bytes);

/*
 * Returns the smallest class that holds `bytes`, or the default class if `bytes` is 0. For a size
 * outside the limits it returns XTC_E_RANGE, and sets the last error of `call`.
 */
static inline int xtc__stack_class(const char *call, size_t bytes) {
    return XTC_LIKELY(bytes == 0) ? XTC_LOAD(&xtc__stack_default_class, RELAXED)
                                  : xtc__stack_class_for(call, bytes);
}

/*
 * Returns how many stacks or reservations move between a thread and the pool at a time. A thread
 * keeps at most twice that many of each.
 */
static inline uint32_t xtc__stack_batch(unsigned size_class) {
    static const uint8_t batches[XTC__STACK_CLASSES] = {129, 65, 33, 33, 33, 9, 3, 1, 1,
                                                        1,   1,  1,  1,  1,  1, 1, 1};

    return batches[size_class];
}

int xtc__stack_reserve_slow(const char *call, unsigned size_class);
void xtc__stack_unreserve_slow(unsigned size_class);

/*
 * Reserves a stack and charges it to the memory account. If `call` is NULL, the charge may exceed
 * the cap, and a failure sets no last error.
 */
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

/*
 * Takes a stack for the caller's reservation, and returns its top. Returns NULL if the kernel has
 * no memory for the stack's guard, and the caller then still has the reservation.
 */
char *xtc__stack_take(unsigned size_class);

/*
 * Gives back a stack and its reservation. With `can_wait`, the memory of a stack of up to 1 MiB
 * that is not needed goes back to the system with the next trim, and so not on the caller's time.
 */
void xtc__stack_give(unsigned size_class, char *top, bool can_wait);

XTC_END_DECLS

#endif
