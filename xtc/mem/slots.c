#include "xtc/mem/slots.h"

#include <errno.h>

#include "platforms/cpu/sanitizer.h"
#include "platforms/os/pages.h"
#include "xtc/base/error.h"
#include "xtc/base/fork.h"
#include "xtc/base/seam.h"
#include "xtc/mem/slot_range.h"

enum {
    SLOTS_MAX = XTC__SLOTS_PER_CHUNK * XTC__SLOT_REAL_CHUNKS,
};

struct xtc__slots xtc__slot_tables[XTC__SLOT_TABLES];

/*
 * In a forked child, makes every inherited token stale. It removes the parent's chunks from the
 * table, and new slots then come from the next chunk.
 */
static void slots_forget(enum xtc__slot_kind kind) {
    struct xtc__slots *table = &xtc__slot_tables[kind];
    struct xtc__cache *cache = xtc__cache_enter();
    uint32_t n_chunks = (table->n_made + XTC__SLOTS_PER_CHUNK - 1) / XTC__SLOTS_PER_CHUNK;

    for (uint32_t chunk = 0; chunk < n_chunks; chunk++) {
        table->chunks[chunk] = NULL;
    }
    table->n_made = n_chunks * XTC__SLOTS_PER_CHUNK;
    table->depot.batches = NULL;
    table->depot.n_batches = 0;
    if (cache != NULL) {
        cache->slots[kind] = (struct xtc__magazine){0};
    }
}

static void slots_fork(enum xtc__fork_phase phase) {
    for (int kind = 0; kind < XTC__SLOT_TABLES; kind++) {
        if (phase == XTC__FORK_PREPARE) {
            xtc__spin_lock(&xtc__slot_tables[kind].lock, XTC__RANK_POOL);
            continue;
        }
        if (phase == XTC__FORK_CHILD) {
            /* The child drops the depot's contents, so its lock need not be taken beforehand. */
            xtc__slot_tables[kind].depot.lock.held = 0;
            slots_forget((enum xtc__slot_kind)kind);
        }
        xtc__spin_unlock(&xtc__slot_tables[kind].lock, XTC__RANK_POOL);
    }
}

static void slots_release_cache(struct xtc__cache *cache) {
    for (int kind = 0; kind < XTC__SLOT_TABLES; kind++) {
        (void)xtc__magazine_unload(&cache->slots[kind], &xtc__slot_tables[kind].depot, SIZE_MAX);
        (void)xtc__magazine_unload(&cache->slots[kind], &xtc__slot_tables[kind].depot, SIZE_MAX);
    }
}

uint32_t xtc__slots_count(enum xtc__slot_kind kind) {
    struct xtc__slots *table = &xtc__slot_tables[kind];
    uint32_t count;

    xtc__fork_register(XTC__FORK_SLOTS, slots_fork);
    xtc__spin_lock(&table->lock, XTC__RANK_POOL);
    count = table->n_made;
    xtc__spin_unlock(&table->lock, XTC__RANK_POOL);
    return count;
}

/*
 * Returns the chunk that contains slot `index`, mapping it if necessary, or NULL if that fails. The
 * pages of slots that have never been used take no memory.
 */
static char *slots_chunk(enum xtc__slot_kind kind, size_t slot_bytes, uint32_t index) {
    char **entry = &xtc__slot_tables[kind].chunks[index / XTC__SLOTS_PER_CHUNK];

    if (*entry == NULL) {
        char *chunk = xtc__pages_map(XTC__SLOTS_PER_CHUNK * slot_bytes);

        if (chunk != NULL) {
            xtc__san_keep_reachable(chunk, XTC__SLOTS_PER_CHUNK * slot_bytes);
            XTC_STORE(entry, chunk, RELEASE);
        }
    }
    return *entry;
}

struct xtc__slot *xtc__slot_make(enum xtc__slot_kind kind, size_t slot_bytes, uint32_t index) {
    char *chunk = slots_chunk(kind, slot_bytes, index);
    struct xtc__slot *slot;

    if (chunk == NULL) {
        return NULL;
    }
    slot = (void *)(chunk + index % XTC__SLOTS_PER_CHUNK * slot_bytes);
    XTC_STORE(&slot->token, (uint64_t)(index & 0xffff) << 32 | index >> 16 << XTC__GENERATION_BITS,
              RELAXED);
    return slot;
}

/* Fills an empty magazine with freed slots if there are any, and otherwise with new ones. */
XTC_NOINLINE static int slots_refill(enum xtc__slot_kind kind, size_t slot_bytes, const char *call,
                                     struct xtc__magazine *magazine) {
    struct xtc__slots *table = &xtc__slot_tables[kind];
    uint32_t first;
    char *chunk;

    xtc__fork_register(XTC__FORK_SLOTS, slots_fork);
    if (xtc__magazine_reload(magazine, &table->depot)) {
        return XTC_OK;
    }
    xtc__cache_on_release(XTC__CACHE_SLOTS, slots_release_cache);
    xtc__spin_lock(&table->lock, XTC__RANK_POOL);
    first = table->n_made;
    chunk = first < SLOTS_MAX ? slots_chunk(kind, slot_bytes, first) : NULL;
    table->n_made += chunk != NULL ? XTC__SLOT_BATCH : 0;
    xtc__spin_unlock(&table->lock, XTC__RANK_POOL);
    if (first >= SLOTS_MAX) {
        return xtc__fail_with(XTC_E_RESOURCE, call, "all %" PRIu64 " slots are in use", SLOTS_MAX,
                              0);
    }
    if (chunk == NULL) {
        return xtc__mem_fail(call, XTC__SLOTS_PER_CHUNK * slot_bytes, ENOMEM);
    }
    for (uint32_t index = first + XTC__SLOT_BATCH; index-- > first;) {
        xtc__magazine_push(magazine, xtc__slot_make(kind, slot_bytes, index));
    }
    return XTC_OK;
}

int xtc__slot_alloc_slow(enum xtc__slot_kind kind, size_t slot_bytes, uint16_t tag,
                         const char *call, void **out) {
    const struct xtc__seam *seam = xtc__this_seam();
    struct xtc__cache *cache = xtc__this_cache();

    if (XTC_UNLIKELY(cache == NULL)) {
        return xtc__mem_fail(call, sizeof *cache, ENOMEM);
    }
    if (seam->slots != NULL) {
        int rc = xtc__slot_range_alloc(seam->slots, kind, slot_bytes, tag, call, out);

        if (rc == XTC_OK) {
            seam->sim->slot_made((int)kind, *out);
        }
        return rc;
    }
    if (XTC_UNLIKELY(cache->slots[kind].loaded == NULL)) {
        int rc = slots_refill(kind, slot_bytes, call, &cache->slots[kind]);

        if (rc != XTC_OK) {
            return rc;
        }
    }
    if (!xtc__mem_charge(cache, slot_bytes)) {
        return xtc__mem_fail(call, slot_bytes, 0);
    }
    *out = xtc__slot_issue(xtc__magazine_pop(&cache->slots[kind]), tag);
    return XTC_OK;
}

void xtc__slot_free_slow(enum xtc__slot_kind kind, size_t slot_bytes, struct xtc__slot *slot) {
    struct xtc__slots *table = &xtc__slot_tables[kind];
    struct xtc__cache *cache = xtc__this_cache();

    xtc__mem_uncharge(cache, slot_bytes);
    if (xtc__slot_is_of_range(slot)) {
        xtc__slot_range_free(xtc__this_seam()->slots, kind, slot);
        return;
    }
    if (xtc__slot_is_spent(kind, slot)) {
        return;
    }
    if (XTC_UNLIKELY(cache == NULL)) {
        struct xtc__magazine lone = {.spare = &slot->holder};

        slot->holder = (struct xtc__free){.batch_count = 1};
        (void)xtc__magazine_unload(&lone, &table->depot, SIZE_MAX);
        return;
    }
    if (XTC_UNLIKELY(cache->slots[kind].count >= XTC__SLOT_BATCH)) {
        (void)xtc__magazine_unload(&cache->slots[kind], &table->depot, SIZE_MAX);
    }
    xtc__magazine_push(&cache->slots[kind], slot);
}
