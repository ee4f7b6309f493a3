#include "xtc/mem/slot_range.h"

#include <errno.h>
#include <string.h>

#include "platforms/os/pages.h"
#include "xtc/base/error.h"

enum {
    RANGE_SLOTS = XTC__SLOT_RANGE_CHUNKS * XTC__SLOTS_PER_CHUNK,
    /*
     * Up to this size a table is cleared and keeps its pages, which costs less than the next
     * simulation's page faults would.
     */
    RANGE_KEPT_BYTES = 1 << 20,
};

/* Atomic: for each range, how many of its slots were freed from outside its simulation. */
static size_t range_n_given_from_outside[XTC__SLOT_RANGES];

static uint32_t range_first_chunk(const struct xtc__slot_range *range) {
    return XTC__SLOT_REAL_CHUNKS + (uint32_t)range->number * XTC__SLOT_RANGE_CHUNKS;
}

int xtc__slot_range_alloc(struct xtc__slot_range *range, enum xtc__slot_kind kind,
                          size_t slot_bytes, uint16_t tag, const char *call, void **out) {
    struct xtc__cache *cache = xtc__cache_enter();
    uint32_t n_made = range->tables[kind].n_made;
    void *slot = range->tables[kind].free;

    XTC_ASSERT(range->number >= 0 && range->number < XTC__SLOT_RANGES);
    if (slot == NULL && n_made == RANGE_SLOTS) {
        return xtc__fail_with(XTC_E_RESOURCE, call,
                              "all %" PRIu64 " slots of the simulation are in use", RANGE_SLOTS, 0);
    }
    if (!xtc__mem_charge(cache, slot_bytes)) {
        return xtc__mem_fail(call, slot_bytes, 0);
    }
    if (slot != NULL) {
        range->tables[kind].free = range->tables[kind].free->next;
    } else {
        slot = xtc__slot_make(kind, slot_bytes,
                              range_first_chunk(range) * XTC__SLOTS_PER_CHUNK + n_made);
        if (slot == NULL) {
            xtc__mem_uncharge(cache, slot_bytes);
            return xtc__mem_fail(call, XTC__SLOTS_PER_CHUNK * slot_bytes, ENOMEM);
        }
        range->tables[kind].n_made++;
        range->tables[kind].slot_bytes = slot_bytes;
    }
    range->n_issued++;
    *out = xtc__slot_issue(slot, tag);
    return XTC_OK;
}

void xtc__slot_range_free(struct xtc__slot_range *range, enum xtc__slot_kind kind,
                          struct xtc__slot *slot) {
    uint32_t chunk = (uint32_t)slot->token >> XTC__GENERATION_BITS;
    int number = (int)(chunk - XTC__SLOT_REAL_CHUNKS) / XTC__SLOT_RANGE_CHUNKS;

    if (range == NULL || range->number != number) {
        /* Release: pairs with the swap in xtc__slot_range_empty(), which then clears the slot. */
        (void)XTC_FETCH_ADD(&range_n_given_from_outside[number], 1, RELEASE);
        return;
    }
    range->n_issued--;
    if (!xtc__slot_is_spent(kind, slot)) {
        slot->holder.next = range->tables[kind].free;
        range->tables[kind].free = &slot->holder;
    }
}

bool xtc__slot_range_empty(struct xtc__slot_range *range) {
    if (range->n_issued != XTC_SWAP(&range_n_given_from_outside[range->number], 0, ACQUIRE)) {
        return false;
    }
    for (int kind = 0; kind < XTC__SLOT_TABLES; kind++) {
        char **chunk = &xtc__slot_tables[kind].chunks[range_first_chunk(range)];
        size_t chunk_bytes = XTC__SLOTS_PER_CHUNK * range->tables[kind].slot_bytes;
        size_t bytes = range->tables[kind].n_made * range->tables[kind].slot_bytes;

        if (bytes != 0 && bytes <= RANGE_KEPT_BYTES) {
            memset(*chunk, 0, bytes);
            continue;
        }
        for (size_t done = 0; done < bytes; done += chunk_bytes, chunk++) {
            memset(*chunk, 0, bytes - done < chunk_bytes ? bytes - done : chunk_bytes);
            xtc__pages_discard(*chunk, chunk_bytes); /* not every system zeroes discarded pages */
        }
    }
    return true;
}
