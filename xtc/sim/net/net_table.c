#include "xtc/sim/net/net_table.h"

#include <stdlib.h>
#include <string.h>

#include "xtc/base/check.h"
#include "xtc/sim/simulation.h"

enum { SIMNET_BUCKETS_MIN = 16 };

static struct xtc__simnet_entry **simnet_bucket(const struct xtc__simnet_table *table,
                                                uint64_t hash) {
    /*
     * The hash is mixed again, since the digest's low bits need not depend on every bit of the key.
     */
    uint64_t mixed = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);

    return &table->buckets[(mixed >> 32) & (table->n_buckets - 1)];
}

static void simnet_table_link(struct xtc__simnet_table *table, struct xtc__simnet_entry *entry) {
    struct xtc__simnet_entry **bucket = simnet_bucket(table, entry->hash);

    entry->next = *bucket;
    *bucket = entry;
}

static void simnet_table_grow(struct xtc__simnet_table *table) {
    struct xtc__simnet_table old = *table;

    table->n_buckets = old.n_buckets != 0 ? 2 * old.n_buckets : SIMNET_BUCKETS_MIN;
    table->buckets = xtc__sim_alloc(table->n_buckets * sizeof(struct xtc__simnet_entry *));
    for (size_t i = 0; i < old.n_buckets; i++) {
        for (struct xtc__simnet_entry *entry = old.buckets[i], *next; entry != NULL; entry = next) {
            next = entry->next;
            simnet_table_link(table, entry);
        }
    }
    free(old.buckets);
}

void *xtc__simnet_table_find(const struct xtc__simnet_table *table, const void *key,
                             size_t key_bytes) {
    struct xtc__simnet_entry *entry =
        table->count != 0 ? *simnet_bucket(table, xtc__sim_digest(0, key, key_bytes)) : NULL;

    while (entry != NULL &&
           (entry->key_bytes != key_bytes || memcmp(entry->key, key, key_bytes) != 0)) {
        entry = entry->next;
    }
    return entry;
}

void *xtc__simnet_table_add(struct xtc__simnet_table *table, const void *key, size_t key_bytes,
                            size_t record_bytes) {
    struct xtc__simnet_entry *entry = xtc__sim_alloc(record_bytes + key_bytes);

    XTC_ASSERT(xtc__simnet_table_find(table, key, key_bytes) == NULL);
    entry->key = memcpy((char *)entry + record_bytes, key, key_bytes);
    entry->key_bytes = key_bytes;
    entry->hash = xtc__sim_digest(0, key, key_bytes);
    if (table->count++ == table->n_buckets) {
        simnet_table_grow(table);
    }
    simnet_table_link(table, entry);
    return entry;
}

void xtc__simnet_table_remove(struct xtc__simnet_table *table, struct xtc__simnet_entry *entry) {
    struct xtc__simnet_entry **link = simnet_bucket(table, entry->hash);

    while (*link != entry) {
        link = &(*link)->next;
    }
    *link = entry->next;
    table->count--;
    free(entry);
}

void xtc__simnet_table_clear(struct xtc__simnet_table *table) {
    for (size_t i = 0; i < table->n_buckets; i++) {
        for (struct xtc__simnet_entry *entry = table->buckets[i], *next; entry != NULL;
             entry = next) {
            next = entry->next;
            free(entry);
        }
    }
    free(table->buckets);
    *table = (struct xtc__simnet_table){0};
}
