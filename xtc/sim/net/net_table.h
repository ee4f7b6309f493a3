/*
 * A hash table of records, keyed by a string of bytes. It owns its records, and never moves them.
 */
#ifndef XTC_SIM_NET_NET_TABLE_H
#define XTC_SIM_NET_NET_TABLE_H

#include "platforms/compiler.h"

/* The first member of each record. */
struct xtc__simnet_entry {
    struct xtc__simnet_entry *next;
    const void *key;
    size_t key_bytes;
    uint64_t hash;
};

/* A zeroed table is empty. */
struct xtc__simnet_table {
    struct xtc__simnet_entry **buckets;
    size_t n_buckets, count;
};

/*
 * Returns the record for `key`, or NULL. Keys are compared as bytes, so they must have no padding.
 */
void *xtc__simnet_table_find(const struct xtc__simnet_table *table, const void *key,
                             size_t key_bytes);

/* Adds a zeroed record of `record_bytes`, and returns it. `key` must not be in the table yet. */
void *xtc__simnet_table_add(struct xtc__simnet_table *table, const void *key, size_t key_bytes,
                            size_t record_bytes);

/* Removing a record frees it, and clearing the table frees them all. */
void xtc__simnet_table_remove(struct xtc__simnet_table *table, struct xtc__simnet_entry *entry);
void xtc__simnet_table_clear(struct xtc__simnet_table *table);

#endif
