/*
 * Slot tables: the memory that tokens refer to.
 *
 * A slot stays mapped, and keeps its type, for the life of the program. So a stale token can be
 * resolved with no lock and no reference count, and then rejected by its generation. A table grows
 * in chunks. A token's low 48 bits name the slot and its generation, and its high 16 bits are a tag
 * that the slot's allocator chooses.
 *
 *     47            32 31        22 21         0
 *     | index in chunk |    chunk   | generation |
 *
 * Generations count from 1. A slot that has used up its generations is never used again.
 */
#ifndef XTC_MEM_SLOTS_H
#define XTC_MEM_SLOTS_H

#include <xtc_base.h>

#include "xtc/mem/cache.h"

XTC_BEGIN_DECLS

enum {
    XTC__GENERATION_BITS = 22,
    XTC__GENERATION_MAX = (1 << XTC__GENERATION_BITS) - 1,
    XTC__TOKEN_TAG_SHIFT = 48,
    XTC__SLOTS_PER_CHUNK = 1 << 16,
    XTC__SLOT_CHUNKS_MAX = 1 << (32 - XTC__GENERATION_BITS),
    XTC__SLOT_BATCH = 64,
    /* The last chunks are for simulations (slot_range.h). */
    XTC__SLOT_RANGES = 8,
    XTC__SLOT_RANGE_CHUNKS = 32,
    XTC__SLOT_REAL_CHUNKS = XTC__SLOT_CHUNKS_MAX - XTC__SLOT_RANGES * XTC__SLOT_RANGE_CHUNKS,
};

enum xtc__slot_kind {
    XTC__SLOTS_TASKS,
    XTC__SLOTS_TIMERS,
    XTC__SLOTS_RELATIONS,
    XTC__SLOTS_CALLS,
    XTC__SLOTS_CHANNELS,
    XTC__SLOTS_GROUPS,
    XTC__SLOTS_STREAMS,
    XTC__SLOTS_PROGRAMS,
};

/*
 * Every slot begins with this header. The rest of a new slot is zero, and the rest of a reused slot
 * is as its last user left it.
 */
struct xtc__slot {
    struct xtc__free holder; /* a free-list link; the slot's user may overwrite it while in use */
    uint64_t token;          /* atomic: the token that was last issued for this slot */
};

struct xtc__slots {
    struct xtc__depot depot;
    xtc__spinlock_t lock;
    uint32_t n_made;                                 /* under the lock */
    XTC_CACHE_ALIGNED uint32_t generations_withheld; /* atomic; 0 except in tests */
    char *chunks[XTC__SLOT_CHUNKS_MAX];              /* atomic; each set once */
};

extern XTC_HIDDEN struct xtc__slots xtc__slot_tables[XTC__SLOT_TABLES];

static inline uint32_t xtc__token_generation(uint64_t token) {
    return (uint32_t)token & XTC__GENERATION_MAX;
}

/*
 * Returns the slot that a token names, or NULL if there is no such slot. The slot may have been
 * freed or reused since, so the caller must still check the generation.
 */
static inline void *xtc__slot_find(enum xtc__slot_kind kind, size_t slot_bytes, uint64_t token) {
    /* Acquire: pairs with the store that publishes a zeroed chunk. */
    char *chunk =
        XTC_LOAD(&xtc__slot_tables[kind].chunks[(uint32_t)token >> XTC__GENERATION_BITS], ACQUIRE);

    if (XTC_UNLIKELY(chunk == NULL || xtc__token_generation(token) == 0)) {
        return NULL;
    }
    return chunk + (uint16_t)(token >> 32) * slot_bytes;
}

/* Returns how many slots the table has created, not counting those of simulations. */
uint32_t xtc__slots_count(enum xtc__slot_kind kind);

/*
 * Returns the slot at `index`, which is below xtc__slots_count(), whether it is in use or not. In a
 * forked child it returns NULL for a slot of the parent.
 */
static inline void *xtc__slot_at(enum xtc__slot_kind kind, size_t slot_bytes, uint32_t index) {
    char *chunk = XTC_LOAD(&xtc__slot_tables[kind].chunks[index / XTC__SLOTS_PER_CHUNK], ACQUIRE);

    return chunk != NULL ? chunk + index % XTC__SLOTS_PER_CHUNK * slot_bytes : NULL;
}

/*
 * Initialises the never-used slot at `index`, which the caller has reserved, and maps its chunk if
 * necessary. Returns NULL if the chunk cannot be mapped.
 */
struct xtc__slot *xtc__slot_make(enum xtc__slot_kind kind, size_t slot_bytes, uint32_t index);

/* Gives a free slot its next token: the next generation, with `tag` in the high 16 bits. */
static inline void *xtc__slot_issue(void *memory, uint16_t tag) {
    struct xtc__slot *slot = (struct xtc__slot *)memory;
    uint64_t token = XTC_LOAD(&slot->token, RELAXED) & ((UINT64_C(1) << XTC__TOKEN_TAG_SHIFT) - 1);

    XTC_STORE(&slot->token, (uint64_t)tag << XTC__TOKEN_TAG_SHIFT | (token + 1), RELAXED);
    return slot;
}

/* Whether the slot has used up its generations, and so must not be reused. */
static inline bool xtc__slot_is_spent(enum xtc__slot_kind kind, const struct xtc__slot *slot) {
    return xtc__token_generation(XTC_LOAD(&slot->token, RELAXED)) +
               XTC_LOAD(&xtc__slot_tables[kind].generations_withheld, RELAXED) >=
           XTC__GENERATION_MAX;
}

/* Whether the slot belongs to a simulation (slot_range.h). */
static inline bool xtc__slot_is_of_range(const struct xtc__slot *slot) {
    return (uint32_t)XTC_LOAD(&slot->token, RELAXED) >= (uint32_t)XTC__SLOT_REAL_CHUNKS
                                                            << XTC__GENERATION_BITS;
}

int xtc__slot_alloc_slow(enum xtc__slot_kind kind, size_t slot_bytes, uint16_t tag,
                         const char *call, void **out);
void xtc__slot_free_slow(enum xtc__slot_kind kind, size_t slot_bytes, struct xtc__slot *slot);

/*
 * Allocates a slot and gives it its next token, with `tag` in the high 16 bits. `slot_bytes` must
 * be a multiple of 8, and the same in every call for a table. A failure sets the last error of
 * `call`. The caller must hold no lock.
 */
static inline int xtc__slot_alloc(enum xtc__slot_kind kind, size_t slot_bytes, uint16_t tag,
                                  const char *call, void **out) {
    struct xtc__cache *cache = xtc__cache_enter();

    if (XTC_UNLIKELY(!xtc__cache_is_quick(cache) || cache->slots[kind].loaded == NULL)) {
        return xtc__slot_alloc_slow(kind, slot_bytes, tag, call, out);
    }
    XTC_OWNER_ADD(&cache->used_bytes, (int64_t)slot_bytes);
    *out = xtc__slot_issue(xtc__magazine_pop(&cache->slots[kind]), tag);
    /* A spawn writes all of a task's slot, and spawns come in bursts. */
    if (kind == XTC__SLOTS_TASKS) {
#pragma GCC unroll 8
        for (size_t at = 0; at < slot_bytes; at += XTC_CACHE_LINE) {
            __builtin_prefetch((const void *)((uintptr_t)cache->slots[kind].loaded + at), 1);
        }
    }
    return XTC_OK;
}

static inline void xtc__slot_free(enum xtc__slot_kind kind, size_t slot_bytes, void *memory) {
    struct xtc__cache *cache = xtc__cache_enter();
    struct xtc__slot *slot = (struct xtc__slot *)memory;

    if (XTC_UNLIKELY(!xtc__cache_is_quick(cache) || cache->slots[kind].count >= XTC__SLOT_BATCH ||
                     xtc__slot_is_spent(kind, slot) || xtc__slot_is_of_range(slot))) {
        xtc__slot_free_slow(kind, slot_bytes, slot);
    } else {
        XTC_OWNER_ADD(&cache->used_bytes, -(int64_t)slot_bytes);
        xtc__magazine_push(&cache->slots[kind], slot);
    }
}

/* For tests: retires a slot after `n` uses. 0 restores the default. */
static inline void xtc__slots_limit_generations(enum xtc__slot_kind kind, uint32_t n) {
    XTC_STORE(&xtc__slot_tables[kind].generations_withheld, n != 0 ? XTC__GENERATION_MAX - n : 0,
              RELAXED);
}

XTC_END_DECLS

#endif
