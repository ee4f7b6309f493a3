/*
 * The per-thread side of stacks. Each thread keeps a few warm stacks and a few spare reservations
 * (credits), which it uses with no lock. The rest are in the pool (stack_pool.h).
 */
#include "xtc/mem/stack.h"

#include <errno.h>

#include "xtc/base/error.h"
#include "xtc/mem/stack_pool.h"

enum {
    STACK_DEFAULT_CLASS = 4, /* 256 KiB */
    /*
     * Threads cache stacks of up to 1 MiB. Larger ones go to the pool, where they can be trimmed.
     */
    STACK_KEPT_CLASS_MAX = 6,
};

_Static_assert(XTC_STACK_MIN << (XTC__STACK_CLASSES - 1) == XTC_STACK_MAX, "a class for each size");

int xtc__stack_default_class = STACK_DEFAULT_CLASS;

int xtc__stack_class_for(const char *call, size_t bytes) {
    if (bytes < XTC_STACK_MIN || bytes > XTC_STACK_MAX) {
        return xtc__fail_with(XTC_E_RANGE, call,
                              "a stack of %" PRIu64 " bytes is outside the limits, 16 KiB to 1 GiB",
                              bytes, 0);
    }
    return __builtin_clzll(XTC_STACK_MIN - 1) - __builtin_clzll(bytes - 1);
}

size_t xtc_stack_size(void) {
    return xtc__stack_bytes((unsigned)XTC_LOAD(&xtc__stack_default_class, RELAXED));
}

int xtc_set_stack_size(size_t bytes) {
    int size_class = bytes != 0 ? xtc__stack_class(__func__, bytes) : STACK_DEFAULT_CLASS;

    if (size_class < 0) {
        return size_class;
    }
    XTC_STORE(&xtc__stack_default_class, size_class, RELAXED);
    return XTC_OK;
}

/* Returns `n_warm` of the thread's idle stacks and `n_credits` of its credits to the pool. */
XTC_NOINLINE static void stack_shed(struct xtc__stack_cache *own, unsigned size_class,
                                    uint32_t n_warm, uint32_t n_credits, bool can_wait) {
    struct xtc__free **kept_end = &own->warm;

    XTC_ASSERT(n_warm <= own->n_warm && n_credits <= own->n_credits);
    /* The stacks at the end of the list go, since they are the least recently used. */
    own->n_warm -= n_warm;
    own->n_credits -= n_credits;
    for (uint32_t i = 0; n_warm != 0 && i < own->n_warm; i++) {
        kept_end = &(*kept_end)->next;
    }
    xtc__stack_pool_give(size_class, n_warm != 0 ? *kept_end : NULL, n_warm + n_credits, can_wait);
    if (n_warm != 0) {
        *kept_end = NULL;
    }
}

static void stack_release_cache(struct xtc__cache *cache) {
    for (unsigned size_class = 0; size_class < XTC__STACK_CLASSES; size_class++) {
        struct xtc__stack_cache *own = &cache->stacks[size_class];

        if (own->n_warm + own->n_credits != 0) {
            stack_shed(own, size_class, own->n_warm, own->n_credits, false);
        }
    }
}

XTC_NOINLINE static int stack_get_credits(const char *call, struct xtc__stack_cache *own,
                                          unsigned size_class) {
    int n_reserved;

    xtc__cache_on_release(XTC__CACHE_STACKS, stack_release_cache);
    n_reserved = xtc__stack_pool_reserve(own->n_warm != 0 ? NULL : call, size_class,
                                         xtc__stack_batch(size_class));
    if (n_reserved < 0 && own->n_warm != 0) {
        /* The pool cannot grow, so free the reservations of this thread's idle stacks and retry. */
        stack_shed(own, size_class, own->n_warm, 0, false);
        n_reserved = xtc__stack_pool_reserve(call, size_class, 1);
    }
    if (n_reserved < 0) {
        return n_reserved;
    }
    own->n_credits = (uint32_t)n_reserved;
    return XTC_OK;
}

int xtc__stack_reserve_slow(const char *call, unsigned size_class) {
    struct xtc__cache *cache = xtc__this_cache();
    size_t bytes = xtc__stack_bytes(size_class);
    struct xtc__stack_cache *own;

    if (XTC_UNLIKELY(cache == NULL)) {
        return xtc__mem_fail(call, sizeof *cache, ENOMEM);
    }
    if (XTC_UNLIKELY(!xtc__mem_charge(cache, bytes))) {
        if (call != NULL) {
            return xtc__mem_fail(call, bytes, 0);
        }
        (void)xtc__mem_charge_shared((int64_t)bytes, false);
    }
    own = &cache->stacks[size_class];
    if (XTC_UNLIKELY(own->n_credits == 0)) {
        int rc = stack_get_credits(call, own, size_class);

        if (rc != XTC_OK) {
            xtc__mem_uncharge(cache, bytes);
            return rc;
        }
    }
    own->n_credits--;
    return XTC_OK;
}

void xtc__stack_unreserve_slow(unsigned size_class) {
    struct xtc__cache *cache = xtc__this_cache();

    xtc__mem_uncharge(cache, xtc__stack_bytes(size_class));
    if (cache == NULL) {
        xtc__stack_pool_give(size_class, NULL, 1, false);
    } else if (++cache->stacks[size_class].n_credits > 2 * xtc__stack_batch(size_class)) {
        stack_shed(&cache->stacks[size_class], size_class, 0, xtc__stack_batch(size_class), false);
    }
}

char *xtc__stack_take(unsigned size_class) {
    struct xtc__cache *cache = xtc__cache_enter();
    struct xtc__stack_cache *own = cache != NULL ? &cache->stacks[size_class] : NULL;
    struct xtc__free *link = own != NULL ? own->warm : NULL;

    if (XTC_UNLIKELY(link == NULL)) {
        return xtc__stack_pool_take(size_class);
    }
    own->warm = link->next;
    own->n_warm--;
    /* The stack came with a reservation, so the caller's is now spare. */
    if (XTC_UNLIKELY(++own->n_credits > 2 * xtc__stack_batch(size_class))) {
        stack_shed(own, size_class, 0, xtc__stack_batch(size_class), false);
    }
    return xtc__stack_top_of(link);
}

void xtc__stack_give(unsigned size_class, char *top, bool can_wait) {
    struct xtc__cache *cache = xtc__this_cache();
    struct xtc__free *link = xtc__stack_link_of(top);
    struct xtc__stack_cache *own;

    xtc__mem_uncharge(cache, xtc__stack_bytes(size_class));
    if (XTC_UNLIKELY(cache == NULL || size_class > STACK_KEPT_CLASS_MAX)) {
        link->next = NULL;
        xtc__stack_pool_give(size_class, link, 1, false);
        return;
    }
    own = &cache->stacks[size_class];
    link->next = own->warm;
    own->warm = link;
    if (XTC_UNLIKELY(++own->n_warm > 2 * xtc__stack_batch(size_class))) {
        stack_shed(own, size_class, xtc__stack_batch(size_class), 0, can_wait);
    }
}
