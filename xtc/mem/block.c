#include "xtc/mem/block.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <xtc_base.h>

#include "platforms/sanitizer.h"
#include "xtc/base/fork.h"

_Static_assert(sizeof(struct xtc__block) == 32, "the header keeps data 16-byte aligned");
_Static_assert(offsetof(struct xtc__block, class_bytes) >= sizeof(struct xtc__free),
               "a cached block keeps its class");

enum {
    BLOCK_STEP_CLASSES = XTC__BLOCK_STEP_MAX / XTC__BLOCK_STEP,
    BLOCK_CACHED_MAX = 128 << 10,
    BLOCK_BATCH_BYTES = 32 << 10,
    BLOCK_DEPOT_BYTES = 1 << 20, /* for each class; more goes back to malloc */
};

/* Larger sizes cannot be had, and would overflow the account. */
#define BLOCK_SIZE_MAX ((size_t)1 << 56)

static struct xtc__depot block_depots[XTC__BLOCK_CLASSES];

/* Above the stepped classes there are four to each doubling, which wastes at most a fifth. */
static unsigned block_class_of(size_t size, size_t *room) {
    size_t last = size != 0 ? size - 1 : 0;
    unsigned shift;

    if (last < XTC__BLOCK_STEP_MAX) {
        *room = (last / XTC__BLOCK_STEP + 1) * XTC__BLOCK_STEP;
        return (unsigned)(last / XTC__BLOCK_STEP);
    }
    shift = 61 - (unsigned)__builtin_clzll(last);
    *room = ((last >> shift) + 1) << shift;
    return BLOCK_STEP_CLASSES + (shift - 5) * 4 + (unsigned)(last >> shift) - 4;
}

/* A memory checker must see each block come and go, and at its true size. */
static bool block_caching(void) {
    static int known; /* 1 yes, -1 no */
    int answer = XTC_LOAD(&known, RELAXED);

    if (XTC_UNLIKELY(answer == 0)) {
        answer = XTC_ASAN || xtc__under_memcheck() ? -1 : 1;
        XTC_STORE(&known, answer, RELAXED);
    }
    return answer > 0;
}

static void block_fork(enum xtc__fork_phase phase) {
    for (int size_class = 0; size_class < XTC__BLOCK_CLASSES; size_class++) {
        if (phase == XTC__FORK_PREPARE) {
            xtc__spin_lock(&block_depots[size_class].lock, XTC__RANK_LEAF);
        } else {
            xtc__spin_unlock(&block_depots[size_class].lock, XTC__RANK_LEAF);
        }
    }
}

static void block_unload(struct xtc__cache *cache, unsigned size_class) {
    struct xtc__magazine *magazine = &cache->blocks[size_class];
    const struct xtc__block *sample = (const struct xtc__block *)magazine->spare;
    size_t batch_bytes = sample != NULL ? (size_t)sample->class_bytes * sample->class_batch : 1;
    struct xtc__free *surplus =
        xtc__magazine_unload(magazine, &block_depots[size_class], BLOCK_DEPOT_BYTES / batch_bytes);

    while (surplus != NULL) {
        struct xtc__free *next = surplus->next;

        free(surplus);
        surplus = next;
    }
}

static void block_release_cache(struct xtc__cache *cache) {
    for (unsigned size_class = 0; size_class < XTC__BLOCK_CLASSES; size_class++) {
        block_unload(cache, size_class);
        block_unload(cache, size_class);
    }
}

static struct xtc__block *block_from_cache(struct xtc__cache *cache, unsigned size_class) {
    struct xtc__magazine *magazine = &cache->blocks[size_class];

    if (magazine->loaded == NULL) {
        xtc__fork_watch(XTC__FORK_BLOCKS, block_fork);
        if (!xtc__magazine_reload(magazine, &block_depots[size_class])) {
            xtc__cache_on_release(XTC__CACHE_BLOCKS, block_release_cache);
        }
    }
    return xtc__magazine_pop(magazine);
}

XTC_NOINLINE struct xtc__block *xtc__block_alloc_slow(const char *call, size_t size) {
    struct xtc__cache *cache = xtc__this_cache();
    bool cached = cache != NULL && size <= BLOCK_CACHED_MAX && block_caching();
    size_t room = size;
    unsigned size_class = cached ? block_class_of(size, &room) : 0;
    size_t bytes = sizeof(struct xtc__block) + room;
    struct xtc__block *block;

    if (size > BLOCK_SIZE_MAX || !xtc__mem_charge(cache, bytes)) {
        (void)xtc__mem_fail(call, size, size > BLOCK_SIZE_MAX ? ENOMEM : 0);
        return NULL;
    }
    block = cached ? block_from_cache(cache, size_class) : NULL;
    if (block == NULL) {
        block = malloc(bytes);
        if (block == NULL) {
            xtc__mem_uncharge(cache, bytes);
            (void)xtc__mem_fail(call, size, ENOMEM);
            return NULL;
        }
        block->class_bytes = cached ? (uint32_t)bytes : 0;
        block->class_batch = cached ? (uint16_t)(BLOCK_BATCH_BYTES / bytes + 1) : 0;
        block->size_class = (uint8_t)size_class;
    }
    block->size = size;
    block->kind = XTC__BLOCK_PLAIN;
    return block;
}

XTC_NOINLINE void xtc__block_free_slow(struct xtc__block *block) {
    struct xtc__cache *cache = xtc__this_cache();
    bool cached = block->class_bytes != 0;

    xtc__mem_uncharge(cache, cached ? block->class_bytes : sizeof *block + block->size);
    if (!cached || cache == NULL) {
        free(block);
        return;
    }
    if (cache->blocks[block->size_class].count >= block->class_batch) {
        block_unload(cache, block->size_class);
    }
    xtc__magazine_push(&cache->blocks[block->size_class], block);
}

void *xtc__alloc(const char *call, size_t size) {
    struct xtc__block *block = xtc__block_alloc(call, size);

    return block != NULL ? xtc__block_data(block) : NULL;
}

void *xtc_malloc(size_t size) {
    return xtc__alloc(__func__, size);
}

void *xtc_calloc(size_t count, size_t size) {
    size_t bytes;
    void *data;

    if (__builtin_mul_overflow(count, size, &bytes)) {
        (void)xtc__mem_fail(__func__, SIZE_MAX, ENOMEM);
        return NULL;
    }
    data = xtc__alloc(__func__, bytes);
    return data != NULL ? memset(data, 0, bytes) : NULL;
}

/* malloc can often grow a large block where it lies, which keeps stepwise growth linear. */
static void *block_resize_large(struct xtc__block *block, size_t size) {
    struct xtc__cache *cache = xtc__this_cache();
    size_t growth = size > block->size ? size - block->size : 0;
    size_t shrinkage = size < block->size ? block->size - size : 0;

    if (growth != 0 && !xtc__mem_charge(cache, growth)) {
        (void)xtc__mem_fail("xtc_realloc", growth, 0);
        return NULL;
    }
    block = realloc(block, sizeof *block + size);
    if (block == NULL) {
        xtc__mem_uncharge(cache, growth);
        (void)xtc__mem_fail("xtc_realloc", size, ENOMEM);
        return NULL;
    }
    xtc__mem_uncharge(cache, shrinkage);
    block->size = size;
    block->kind = XTC__BLOCK_PLAIN;
    return xtc__block_data(block);
}

void *xtc_realloc(void *ptr, size_t size) {
    struct xtc__block *block;
    size_t room;

    if (ptr == NULL || size > BLOCK_SIZE_MAX) {
        return xtc__alloc(__func__, size);
    }
    block = xtc__block_of(ptr);
    if (block->class_bytes == 0) {
        return block_resize_large(block, size);
    }
    if (size > BLOCK_CACHED_MAX || block_class_of(size, &room) != block->size_class) {
        /* With no memory for a smaller block, this one serves: a shrink never fails. */
        bool shrinks = size < block->size;
        void *data = xtc__alloc(shrinks ? NULL : __func__, size);

        if (data != NULL) {
            memcpy(data, ptr, shrinks ? size : block->size);
            xtc_free(ptr);
        }
        if (data != NULL || !shrinks) {
            return data;
        }
    }
    block->size = size;
    block->kind = XTC__BLOCK_PLAIN;
    return ptr;
}

void xtc_free(void *ptr) {
    if (ptr != NULL) {
        xtc__block_free(xtc__block_of(ptr));
    }
}
