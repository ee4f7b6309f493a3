/*
 * Blocks: the memory behind xtc_malloc() and messages. A block comes from malloc. When it is freed,
 * it is kept in the thread's cache for the next request of its size class. Blocks that are too
 * large to cache are described in large_block.h.
 */
#ifndef XTC_MEM_BLOCK_H
#define XTC_MEM_BLOCK_H

#include "platforms/cpu/cpu.h"
#include "xtc/mem/cache.h"

XTC_BEGIN_DECLS

/*
 * What kind of message a block holds. Only the library sets the kind, so a user's message cannot be
 * mistaken for a DOWN or a server call.
 */
enum xtc__block_kind {
    XTC__BLOCK_PLAIN,
    XTC__BLOCK_SIGNAL, /* a DOWN or an EXIT */
    XTC__BLOCK_CALL,   /* this kind and the later ones are requests to a server */
    XTC__BLOCK_CAST,
    XTC__BLOCK_STOP,
    XTC__BLOCK_SCOPED_CALL, /* a call from a process that has a deadline or is in a group */
    XTC__BLOCK_SPAN_CALL,   /* any other call from a process that is in a span */
    XTC__BLOCK_FREED = 16,  /* greater than the kind of any block that is in use */
};

/*
 * The header that precedes the caller's bytes. It has room for a message's queue link and sender,
 * so that a message needs only one allocation.
 */
struct xtc__block {
    struct xtc__block *next; /* for the block's user, such as a mailbox's queue */
    uint64_t from;           /* for the block's user, such as a message's sender */
    size_t size;             /* the size that the caller asked for */
    uint32_t class_bytes;    /* the class's size including this header; 0 if it is never cached */
    uint16_t class_batch;    /* how many blocks of this class make a magazine's batch */
    uint8_t size_class;
    uint8_t kind; /* an enum xtc__block_kind */
};

enum {
    XTC__BLOCK_STEP = 16,
    XTC__BLOCK_STEP_MAX = 128, /* up to this size, the classes are XTC__BLOCK_STEP apart */
};

static inline void *xtc__block_data(struct xtc__block *block) {
    return block + 1;
}

static inline struct xtc__block *xtc__block_of(const void *data) {
    return (struct xtc__block *)((uintptr_t)data - sizeof(struct xtc__block));
}

/*
 * Starts to fetch the header and the first bytes of a block that another core may have written, and
 * that this one will free. `block` may be NULL.
 */
static inline void xtc__block_prefetch(const struct xtc__block *block) {
    if (block != NULL) {
        xtc__cpu_prefetch_to_write(block);
        xtc__cpu_prefetch_to_write(block + 1);
    }
}

struct xtc__block *xtc__block_alloc_slow(const char *call, size_t size);
void xtc__block_free_slow(struct xtc__block *block);

/*
 * Takes a block from the thread's cache without calling any function. Returns NULL if the slow path
 * is needed. `size` must be from 1 to XTC__BLOCK_STEP_MAX.
 */
static inline struct xtc__block *xtc__block_alloc_quickly(struct xtc__cache *cache, size_t size) {
    struct xtc__block *block = NULL;

    if (XTC_LIKELY(xtc__cache_is_quick(cache))) {
        block =
            (struct xtc__block *)xtc__magazine_pop(&cache->blocks[(size - 1) / XTC__BLOCK_STEP]);
        if (XTC_LIKELY(block != NULL)) {
            XTC_OWNER_ADD(&cache->used_bytes, block->class_bytes);
            block->size = size;
            block->kind = XTC__BLOCK_PLAIN;
        }
    }
    return block;
}

/*
 * Allocates a block. On failure it returns NULL and records XTC_E_NOMEM as the last error of
 * `call`. The caller must hold no lock.
 */
static inline struct xtc__block *xtc__block_alloc(const char *call, size_t size) {
    struct xtc__block *block =
        size - 1 < XTC__BLOCK_STEP_MAX ? xtc__block_alloc_quickly(xtc__cache_enter(), size) : NULL;

    return XTC_LIKELY(block != NULL) ? block : xtc__block_alloc_slow(call, size);
}

/* Frees a block, or aborts the program if it is already free. The caller must hold no lock. */
static inline void xtc__block_free(struct xtc__block *block) {
    struct xtc__cache *cache = xtc__cache_enter();

    if (XTC_LIKELY(xtc__cache_is_quick(cache) && block->kind < XTC__BLOCK_FREED)) {
        struct xtc__magazine *magazine = &cache->blocks[block->size_class];

        if (XTC_LIKELY(magazine->count < block->class_batch)) {
            XTC_OWNER_ADD(&cache->used_bytes, -(int64_t)block->class_bytes);
            block->kind = XTC__BLOCK_FREED;
            xtc__magazine_push(magazine, block);
            return;
        }
    }
    xtc__block_free_slow(block);
}

/*
 * Like xtc__block_alloc(), but returns the block's data. It is for the library's own records, which
 * are released with xtc_free().
 */
void *xtc__alloc(const char *call, size_t size);

XTC_END_DECLS

#endif
