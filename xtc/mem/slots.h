/*
 * Slot tables: the memory behind tokens.
 *
 * A slot stays mapped, and keeps its type, for the life of the program. So a stale token can be
 * resolved with no lock and no reference count, and then rejected by its generation. A token's low
 * 48 bits name the slot and the generation; the high 16 are its maker's.
 *
 *     47        32 31         22 21          0
 *     | index low  | index high  | generation |
 *
 * Generations count from 1, and a slot whose generations are spent is never used again.
 */
#ifndef XTC_MEM_SLOTS_H
#define XTC_MEM_SLOTS_H

#include "xtc/mem/cache.h"

XTC_BEGIN_DECLS

enum {
    XTC__GENERATION_BITS = 22,
    XTC__GENERATION_MAX = (1 << XTC__GENERATION_BITS) - 1,
    XTC__TOKEN_TAG_SHIFT = 48,
    XTC__SLOT_CHUNK_BITS = 12,
    XTC__SLOT_CHUNKS_MAX = 1 << 14,
    XTC__SLOT_BATCH = 64,
};

enum xtc__slot_kind { XTC__SLOTS_TASKS, XTC__SLOTS_TIMERS, XTC__SLOTS_RELATIONS };

/* Every slot starts so. A new slot is otherwise zero, and a reused one is as it was left. */
struct xtc__slot {
    struct xtc__free holder; /* for the holder to overlay; ours while the slot is free */
    uint64_t token;          /* atomic: the latest token */
};

struct xtc__slots {
    struct xtc__depot depot;
    xtc__spinlock_t lock;
    uint32_t n_made;                    /* under the lock */
    uint32_t generation_limit;          /* atomic; 0 is XTC__GENERATION_MAX */
    char *chunks[XTC__SLOT_CHUNKS_MAX]; /* atomic; each set once */
};

extern XTC_HIDDEN struct xtc__slots xtc__slot_tables[XTC__SLOT_TABLES];

XTC_INLINE uint32_t xtc__token_generation(uint64_t token) {
    return (uint32_t)token & XTC__GENERATION_MAX;
}

/* The slot that a token names, whoever has it now, or NULL if there is none. */
XTC_INLINE void *xtc__slot_find(enum xtc__slot_kind kind, size_t slot_bytes, uint64_t token) {
    uint32_t index = (uint16_t)(token >> 32) | (uint32_t)token >> XTC__GENERATION_BITS << 16;
    /* Acquire: pairs with the store that publishes a zeroed chunk. */
    char *chunk = XTC_LOAD(&xtc__slot_tables[kind].chunks[index >> XTC__SLOT_CHUNK_BITS], ACQUIRE);

    if (XTC_UNLIKELY(chunk == NULL || xtc__token_generation(token) == 0)) {
        return NULL;
    }
    return chunk + (index & ((1U << XTC__SLOT_CHUNK_BITS) - 1)) * slot_bytes;
}

/*
 * Takes a slot and gives it its next token, with `tag` on top. Each table has one `slot_bytes`,
 * a multiple of 8. An error sets the last error of `call`. No lock may be held.
 */
int xtc__slot_alloc(enum xtc__slot_kind kind, size_t slot_bytes, uint16_t tag, const char *call,
                    void **out);
void xtc__slot_free(enum xtc__slot_kind kind, size_t slot_bytes, void *memory);

XTC_END_DECLS

#endif
