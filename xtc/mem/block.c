#include "xtc/mem/block.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <xtc_base.h>

#include "platforms/os/heap.h"
#include "xtc/base/fork.h"
#include "xtc/mem/large_block.h"
#include "xtc/mem/trim.h"

_Static_assert(sizeof(struct xtc__block) == 32, "the header keeps data 16-byte aligned");
_Static_assert(offsetof(struct xtc__block, class_bytes) >= sizeof(struct xtc__free),
               "a cached block keeps its class");

enum {
    BLOCK_STEP_CLASSES = XTC__BLOCK_STEP_MAX / XTC__BLOCK_STEP,
    BLOCK_CACHED_MAX = 128 << 10,
    BLOCK_BATCH_BYTES = 32 << 10,
    BLOCK_DEPOT_BYTES = 1 << 20,   /* the most that one class's depot keeps; the rest is freed */
    BLOCK_COUNT_BYTES = 256 << 10, /* how far `heap_bytes` may drift before trim.h is told */
};

/* A larger allocation could never succeed, and would overflow the memory account. */
#define BLOCK_SIZE_MAX ((size_t)1 << 56)

static struct xtc__depot block_depots[XTC__BLOCK_CLASSES];

/*
 * Returns the size class for `size`, and stores the class's capacity in `*room`. Above
 * XTC__BLOCK_STEP_MAX there are four classes for each doubling, which wastes at most a fifth.
 */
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

static void block_fork(enum xtc__fork_phase phase) {
    for (int size_class = 0; size_class < XTC__BLOCK_CLASSES; size_class++) {
        if (phase == XTC__FORK_PREPARE) {
            xtc__spin_lock(&block_depots[size_class].lock, XTC__RANK_LEAF);
        } else {
            xtc__spin_unlock(&block_depots[size_class].lock, XTC__RANK_LEAF);
        }
    }
}

static void block_flush_trim_count(struct xtc__cache *cache) {
    int64_t bytes = cache->heap_bytes;

    cache->heap_bytes = 0;
    if (bytes > 0) {
        xtc__trim_count_freed(XTC__TRIM_HEAP, (size_t)bytes);
    } else {
        xtc__trim_count_reused(XTC__TRIM_HEAP, (size_t)-bytes);
    }
}

/*
 * Counts bytes that are returned to malloc, or taken from it if `bytes` is negative, so that trim.h
 * knows when to trim the heap. `cache` may be NULL.
 */
static inline void block_count(struct xtc__cache *cache, int64_t bytes) {
    if (cache != NULL) {
        cache->heap_bytes += bytes;
        if (cache->heap_bytes >= BLOCK_COUNT_BYTES || cache->heap_bytes <= -BLOCK_COUNT_BYTES) {
            block_flush_trim_count(cache);
        }
    }
}

static void block_free_list(struct xtc__free *list) {
    while (list != NULL) {
        struct xtc__free *next = list->next;

        free(list);
        list = next;
    }
}

void xtc__blocks_trim(void) {
    xtc__fork_register(XTC__FORK_BLOCKS, block_fork);
    for (int size_class = 0; size_class < XTC__BLOCK_CLASSES; size_class++) {
        struct xtc__magazine taken = {0};

        /* Take at most a full depot's worth, since other threads may keep refilling it. */
        for (int n = 0; n < BLOCK_DEPOT_BYTES / BLOCK_BATCH_BYTES &&
                        xtc__magazine_reload(&taken, &block_depots[size_class]);
             n++) {
            block_free_list(taken.loaded);
        }
    }
    xtc__heap_trim();
}

static void block_unload(struct xtc__cache *cache, unsigned size_class) {
    struct xtc__magazine *magazine = &cache->blocks[size_class];
    const struct xtc__block *sample = (const struct xtc__block *)magazine->spare;
    size_t batch_bytes = sample != NULL ? (size_t)sample->class_bytes * sample->class_batch : 1;
    struct xtc__free *excess =
        xtc__magazine_unload(magazine, &block_depots[size_class], BLOCK_DEPOT_BYTES / batch_bytes);

    if (excess != NULL) {
        size_t bytes = excess->batch_count * ((struct xtc__block *)excess)->class_bytes;

        block_free_list(excess->next);
        xtc__heap_free_before_trim(excess);
        block_count(cache, (int64_t)bytes);
    }
}

static void block_release_cache(struct xtc__cache *cache) {
    for (unsigned size_class = 0; size_class < XTC__BLOCK_CLASSES; size_class++) {
        block_unload(cache, size_class);
        block_unload(cache, size_class);
    }
    block_flush_trim_count(cache);
}

static struct xtc__block *block_from_cache(struct xtc__cache *cache, unsigned size_class) {
    struct xtc__magazine *magazine = &cache->blocks[size_class];

    if (magazine->loaded == NULL) {
        xtc__fork_register(XTC__FORK_BLOCKS, block_fork);
        if (!xtc__magazine_reload(magazine, &block_depots[size_class])) {
            xtc__cache_on_release(XTC__CACHE_BLOCKS, block_release_cache);
        }
    }
    return xtc__magazine_pop(magazine);
}

XTC_NOINLINE struct xtc__block *xtc__block_alloc_slow(const char *call, size_t size) {
    struct xtc__cache *cache = xtc__this_cache();
    bool cached = cache != NULL && size <= BLOCK_CACHED_MAX && !xtc__has_memory_checker();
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
        block = cached ? malloc(bytes) : xtc__large_block_alloc(size);
        if (block == NULL) {
            xtc__mem_uncharge(cache, bytes);
            (void)xtc__mem_fail(call, size, ENOMEM);
            return NULL;
        }
        xtc__large_block_forget(xtc__block_data(block));
        block_count(cache, -(int64_t)bytes);
        block->class_bytes = cached ? (uint32_t)bytes : 0;
        block->class_batch = cached ? (uint16_t)(BLOCK_BATCH_BYTES / bytes + 1) : 0;
        block->size_class = (uint8_t)size_class;
    }
    block->size = size;
    block->kind = XTC__BLOCK_PLAIN;
    return block;
}

/*
 * Aborts unless `block` is in use. A free block in a cache is marked XTC__BLOCK_FREED. A block that
 * has gone back to malloc may have been overwritten. Its header is then inconsistent, and it cannot
 * be told from memory that the library never allocated.
 */
static void block_check(const char *call, struct xtc__block *block) {
    bool is_sound = block->class_bytes != 0
                        ? block->class_batch != 0 && block->size_class < XTC__BLOCK_CLASSES &&
                              block->class_bytes <= sizeof *block + BLOCK_CACHED_MAX
                        : block->class_batch == 0 && xtc__large_block_is_sound(block);

    if (XTC_UNLIKELY(block->kind >= XTC__BLOCK_FREED || !is_sound)) {
        xtc__mem_abort(call, xtc__block_data(block),
                       block->kind == XTC__BLOCK_FREED
                           ? "is already free"
                           : "is already free, or is not memory of libxtc's",
                       NULL);
    }
}

/*
 * Returns the block for a pointer from the user. It first aborts if that is a recently freed large
 * block, whose header may be unmapped and so must not be read.
 */
static struct xtc__block *block_of_user_pointer(const char *call, void *data) {
    if (xtc__large_block_was_freed(data)) {
        xtc__mem_abort(call, data, "is already free", NULL);
    }
    return xtc__block_of(data);
}

XTC_NOINLINE void xtc__block_free_slow(struct xtc__block *block) {
    struct xtc__cache *cache = xtc__this_cache();
    size_t bytes;

    block_check("xtc_free", block);
    bytes = block->class_bytes != 0 ? block->class_bytes : sizeof *block + block->size;
    xtc__mem_uncharge(cache, bytes);
    /* Atomic, because the compiler would remove a plain store that comes just before free(). */
    XTC_POKE(&block->kind, XTC__BLOCK_FREED);
    if (block->class_bytes == 0) {
        xtc__large_block_free(block);
        block_count(cache, (int64_t)bytes);
        return;
    }
    if (cache == NULL) {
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

/*
 * Resizes a large block with realloc(). That can often grow it in place, so growing a block in many
 * small steps takes linear time.
 */
static void *block_resize_large(struct xtc__block *block, size_t size) {
    struct xtc__cache *cache = xtc__this_cache();
    size_t growth = size > block->size ? size - block->size : 0;
    size_t shrinkage = size < block->size ? block->size - size : 0;

    if (growth != 0 && !xtc__mem_charge(cache, growth)) {
        (void)xtc__mem_fail("xtc_realloc", growth, 0);
        return NULL;
    }
    block = xtc__large_block_resize(block, size);
    if (block == NULL) {
        xtc__mem_uncharge(cache, growth);
        (void)xtc__mem_fail("xtc_realloc", size, ENOMEM);
        return NULL;
    }
    xtc__mem_uncharge(cache, shrinkage);
    block_count(cache, (int64_t)shrinkage - (int64_t)growth);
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
    block = block_of_user_pointer(__func__, ptr);
    block_check(__func__, block);
    if (block->class_bytes == 0) {
        return block_resize_large(block, size);
    }
    if (size > BLOCK_CACHED_MAX || block_class_of(size, &room) != block->size_class) {
        /* A shrink never fails: if there is no memory for a smaller block, this one is kept. */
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

XTC_NOINLINE static void block_free_aligned(void *data) {
    if (data != NULL) {
        xtc__block_free(block_of_user_pointer("xtc_free", data));
    }
}

void xtc_free(void *ptr) {
    /* NULL and the data of large blocks are both 4 KiB-aligned, so one test finds either. */
    if (XTC_LIKELY((uintptr_t)ptr % XTC__LARGE_BLOCK_ALIGN != 0)) {
        xtc__block_free(xtc__block_of(ptr));
    } else {
        block_free_aligned(ptr);
    }
}
