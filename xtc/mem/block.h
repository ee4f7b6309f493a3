/*
 * Blocks: the memory behind xtc_malloc() and messages. A block comes from malloc, and when freed
 * waits in the thread's cache for the next request of its size class.
 */
#ifndef XTC_MEM_BLOCK_H
#define XTC_MEM_BLOCK_H

#include "xtc/mem/cache.h"

XTC_BEGIN_DECLS

/* Only the library sets a kind, so user bytes cannot pass for a DOWN or a call. */
enum xtc__block_kind {
    XTC__BLOCK_PLAIN,
    XTC__BLOCK_SIGNAL, /* a DOWN or an EXIT */
    XTC__BLOCK_CALL,   /* this and the rest are for servers */
    XTC__BLOCK_CAST,
    XTC__BLOCK_STOP,
    XTC__BLOCK_FREED = 16, /* above every kind of a live block */
};

/* Precedes the caller's bytes. It has room for an envelope, so that a message is one block. */
struct xtc__block {
    struct xtc__block *next; /* the holder's */
    uint64_t from;           /* the holder's */
    size_t size;             /* as asked for */
    uint32_t class_bytes;    /* with this header; 0 for a block that is not cached */
    uint16_t class_batch;    /* how many of this class make a batch */
    uint8_t size_class;
    uint8_t kind; /* an enum xtc__block_kind */
};

enum {
    XTC__BLOCK_STEP = 16,
    XTC__BLOCK_STEP_MAX = 128, /* up to here the classes are one step apart */
};

static inline void *xtc__block_data(struct xtc__block *block) {
    return block + 1;
}

static inline struct xtc__block *xtc__block_of(const void *data) {
    return (struct xtc__block *)((uintptr_t)data - sizeof(struct xtc__block));
}

struct xtc__block *xtc__block_alloc_slow(const char *call, size_t size);
void xtc__block_free_slow(struct xtc__block *block);

/* With no calls. NULL if that cannot be done. `size` is from 1 to XTC__BLOCK_STEP_MAX. */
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

/* NULL sets the last error of `call`, and means XTC_E_NOMEM. No lock may be held. */
static inline struct xtc__block *xtc__block_alloc(const char *call, size_t size) {
    struct xtc__block *block =
        size - 1 < XTC__BLOCK_STEP_MAX ? xtc__block_alloc_quickly(xtc__cache_enter(), size) : NULL;

    return XTC_LIKELY(block != NULL) ? block : xtc__block_alloc_slow(call, size);
}

/* Aborts the program if the block is free already. No lock may be held. */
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

/* The same for the library's own records. Release them with xtc_free(). */
void *xtc__alloc(const char *call, size_t size);

XTC_END_DECLS

#endif
