/*
 * Each thread's cache of free blocks, slots and stacks, and the account of the memory in use.
 *
 * While there is no memory cap, each thread counts its own bytes, and a reader adds up the counts.
 * While there is one, each thread spends *credit* that it takes from a shared counter in large
 * pieces. Nothing is refused until all threads' credit has been taken back, so the cap is exact.
 */
#ifndef XTC_MEM_CACHE_H
#define XTC_MEM_CACHE_H

#include "platforms/list.h"
#include "xtc/base/thread.h"
#include "xtc/mem/magazine.h"

XTC_BEGIN_DECLS

enum {
    XTC__BLOCK_CLASSES = 48,
    XTC__SLOT_TABLES = 8,
    XTC__STACK_CLASSES = 17,
};

/* A thread's idle stacks and spare reservations of one size class (stack.h). */
struct xtc__stack_cache {
    struct xtc__free *warm; /* idle stacks that are still resident; each keeps its reservation */
    uint32_t n_warm;
    uint32_t n_credits; /* spare reservations, which belong to no stack and no fiber */
};

/* The bits of xtc__cache.slow: the reasons why a thread must take the allocator's slow paths. */
enum { XTC__CACHE_CAPPED = 1, XTC__CACHE_SIMULATED = 2 };

/* Only the cache's own thread uses these fields, except where a comment says otherwise. */
struct xtc__cache {
    int64_t used_bytes; /* atomic, and read by any thread; negative if it frees others' memory */
    unsigned slow;      /* atomic, and changed by any thread: XTC__CACHE_ bits */
    struct xtc__magazine blocks[XTC__BLOCK_CLASSES];
    struct xtc__magazine slots[XTC__SLOT_TABLES];
    struct xtc__stack_cache stacks[XTC__STACK_CLASSES];
    int64_t credit_bytes; /* atomic; any thread may take it back, under the account's lock */
    /* Bytes returned to malloc minus bytes taken from it, since trim.h was last told. */
    int64_t heap_bytes;
    struct xtc__list all; /* in the list of all caches, which the account's lock protects */
    struct xtc__finalizer at_exit;
};

enum xtc__cache_part { XTC__CACHE_BLOCKS, XTC__CACHE_SLOTS, XTC__CACHE_STACKS, XTC__CACHE_PARTS };

/* Registers the function that empties one module's part of a cache when its thread exits. */
void xtc__cache_on_release(enum xtc__cache_part part, void (*fn)(struct xtc__cache *cache));

struct xtc__cache *xtc__cache_make(void);

/*
 * Does what xtc__runtime_enter() does, and returns the calling thread's cache, or NULL if it has
 * none yet.
 */
static inline struct xtc__cache *xtc__cache_enter(void) {
    return XTC_TLS_CLEAR_AND_LOAD(struct xtc__thread, xtc__this_thread, outside_runtime, cache);
}

/*
 * Returns the calling thread's cache, creating it if necessary, or NULL if there is no memory for
 * one. The caller must hold no lock.
 */
static inline struct xtc__cache *xtc__this_cache(void) {
    struct xtc__cache *cache = xtc__cache_enter();
    return XTC_LIKELY(cache != NULL) ? cache : xtc__cache_make();
}

extern XTC_HIDDEN int64_t xtc__mem_cap_bytes; /* atomic; 0 means that there is no cap */

/*
 * Whether the fast paths may be used: the thread has a cache, there is no memory cap, and the
 * thread is not in a simulation.
 */
static inline bool xtc__cache_is_quick(const struct xtc__cache *cache) {
    return cache != NULL && XTC_LOAD(&cache->slow, RELAXED) == 0;
}

/*
 * Adds `bytes`, which may be negative, to the account. It is for callers that cannot use the
 * fast paths. If `checked` is set it returns false, and charges nothing, when that would exceed the
 * cap or a simulation injects a failure.
 */
bool xtc__mem_charge_shared(int64_t bytes, bool checked);

/*
 * Charges `bytes` to the account. Returns false if that would exceed the cap, and the caller should
 * then call xtc__mem_fail(). `cache` may be NULL.
 */
static inline bool xtc__mem_charge(struct xtc__cache *cache, size_t bytes) {
    if (XTC_UNLIKELY(!xtc__cache_is_quick(cache))) {
        return xtc__mem_charge_shared((int64_t)bytes, true);
    }
    XTC_OWNER_ADD(&cache->used_bytes, (int64_t)bytes);
    return true;
}

static inline void xtc__mem_uncharge(struct xtc__cache *cache, size_t bytes) {
    if (XTC_UNLIKELY(!xtc__cache_is_quick(cache))) {
        (void)xtc__mem_charge_shared(-(int64_t)bytes, false);
    } else {
        XTC_OWNER_ADD(&cache->used_bytes, -(int64_t)bytes);
    }
}

/*
 * Handles a failed allocation: fires the alloc__fail probe, and sets the last error of `call`
 * unless that is NULL. `errnum` is the system's error, or 0 if the cap was the cause. Returns
 * XTC_E_NOMEM.
 */
int xtc__mem_fail(const char *call, size_t bytes, int errnum);

/*
 * Aborts the program because of an invalid free, after writing "`call`: `pointer` `fault`" to
 * stderr. `slab` is the name of the slab concerned, or NULL.
 */
XTC_NORETURN XTC_COLD void xtc__mem_abort(const char *call, const void *pointer, const char *fault,
                                          const char *slab);

XTC_END_DECLS

#endif
