#include "tools/xtc/views/index.h"

#include <stdlib.h>

#include "tools/xtc/views/memory.h"

struct index_entry {
    uint64_t key;
    size_t place; /* the position plus 1, so that 0 means a free entry */
};

static struct index_entry *entry_of(const struct index *index, uint64_t key) {
    size_t at = (size_t)((key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32) & index->mask;

    while (index->entries[at].place != 0 && index->entries[at].key != key) {
        at = (at + 1) & index->mask;
    }
    return &index->entries[at];
}

size_t index_find(const struct index *index, uint64_t key) {
    return index->entries != NULL ? entry_of(index, key)->place - 1 : INDEX_NONE;
}

void index_put(struct index *index, uint64_t key, size_t place) {
    if (2 * index->count >= index->mask) {
        struct index old = *index;

        index->mask = 4 * old.mask | 63;
        index->entries = zeroed(index->mask + 1, sizeof *index->entries);
        for (size_t i = 0; old.entries != NULL && i <= old.mask; i++) {
            if (old.entries[i].place != 0) {
                *entry_of(index, old.entries[i].key) = old.entries[i];
            }
        }
        free(old.entries);
    }
    *entry_of(index, key) = (struct index_entry){key, place + 1};
    index->count++;
}

void index_free(struct index *index) {
    free(index->entries);
    *index = (struct index){0};
}
