/* Records found by a key of bytes. The table owns them, and they never move. */
#ifndef XTC_SIM_NET_NET_TABLE_H
#define XTC_SIM_NET_NET_TABLE_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* The first member of each record. */
struct xtc__simnet_entry {
    struct xtc__simnet_entry *next;
    const void *key;
    size_t key_bytes;
    uint64_t hash;
};

/* Zeroed, it is empty. */
struct xtc__simnet_table {
    struct xtc__simnet_entry **buckets;
    size_t n_buckets, count;
};

/* NULL if there is none. A key may have no padding. */
void *xtc__simnet_table_find(const struct xtc__simnet_table *table, const void *key,
                             size_t key_bytes);

/* A zeroed record, for a key that is not there yet. */
void *xtc__simnet_table_add(struct xtc__simnet_table *table, const void *key, size_t key_bytes,
                            size_t record_bytes);

void xtc__simnet_table_remove(struct xtc__simnet_table *table, struct xtc__simnet_entry *entry);
void xtc__simnet_table_clear(struct xtc__simnet_table *table);

XTC_END_DECLS

#endif
