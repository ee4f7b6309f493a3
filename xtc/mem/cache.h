/*
 * Each thread's store of free blocks, slots and stacks, and the account of memory in use.
 *
 * With no cap, each thread counts its own bytes and a reader adds them up. With one, every charge
 * goes to a shared counter, so that the limit is exact.
 */
#ifndef XTC_MEM_CACHE_H
#define XTC_MEM_CACHE_H

#include "platforms/list.h"
#include "xtc/base/thread.h"
#include "xtc/mem/magazine.h"

XTC_BEGIN_DECLS

enum {
    XTC__BLOCK_CLASSES = 48,
    XTC__SLOT_TABLES = 4,
    XTC__STACK_CLASSES = 17,
};

struct xtc__stack_cache {
    struct xtc__free *warm; /* each holds a reservation */
    uint32_t n_warm;
    uint32_t n_credits; /* reservations that have no stack and no owner */
};

/* Why a cache must take the slow paths. */
enum { XTC__CACHE_CAPPED = 1, XTC__CACHE_SIMULATED = 2 };

/* Owner only, but for the fields that say otherwise. */
struct xtc__cache {
    int64_t used_bytes; /* atomic; below 0 if the thread frees what others allocate */
    unsigned slow;      /* atomic: those bits */
    struct xtc__magazine blocks[XTC__BLOCK_CLASSES];
    struct xtc__magazine slots[XTC__SLOT_TABLES];
    struct xtc__stack_cache stacks[XTC__STACK_CLASSES];
    int64_t heap_bytes;   /* given to malloc less taken from it, and not yet counted for trim.h */
    struct xtc__list all; /* under the account's lock */
    struct xtc__finalizer at_exit;
};

/* Empties one module's part of a cache when its thread exits. */
enum xtc__cache_part { XTC__CACHE_BLOCKS, XTC__CACHE_SLOTS, XTC__CACHE_STACKS, XTC__CACHE_PARTS };
void xtc__cache_on_release(enum xtc__cache_part part, void (*fn)(struct xtc__cache *cache));

struct xtc__cache *xtc__cache_make(void);

/* xtc__runtime_enter(), and the calling thread's cache if it has one yet. */
static inline struct xtc__cache *xtc__cache_enter(void) {
    return XTC_TLS_CLEAR_AND_LOAD(struct xtc__thread, xtc__this_thread, outside_runtime, cache);
}

/* The calling thread's, or NULL if there is no memory for one. No lock may be held. */
static inline struct xtc__cache *xtc__this_cache(void) {
    struct xtc__cache *cache = xtc__cache_enter();
    return XTC_LIKELY(cache != NULL) ? cache : xtc__cache_make();
}

extern XTC_HIDDEN int64_t xtc__mem_cap_bytes; /* atomic; 0 is none */

/* Whether there is a cache, and it keeps its own count. */
static inline bool xtc__cache_is_quick(const struct xtc__cache *cache) {
    return cache != NULL && XTC_LOAD(&cache->slow, RELAXED) == 0;
}

/* The account, for callers whose cache is not quick. Only `checked` charges can fail. */
bool xtc__mem_charge_shared(int64_t bytes, bool checked);

/* False if `bytes` would go past the cap; then call xtc__mem_fail(). `cache` may be NULL. */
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
 * Fires alloc__fail and sets the last error of `call`, which may be NULL. `errnum` is the system's
 * refusal, or 0 for the cap. Returns XTC_E_NOMEM.
 */
int xtc__mem_fail(const char *call, size_t bytes, int errnum);

/* What to add to such an error's text: the limit on locked memory if that is the cause, or "". */
const char *xtc__mem_refusal_cause(size_t bytes);

/* Ends the program over a bad free, with "call: pointer fault" on stderr. `slab` may be NULL. */
XTC_NORETURN XTC_COLD void xtc__mem_abort(const char *call, const void *pointer, const char *fault,
                                          const char *slab);

XTC_END_DECLS

#endif
