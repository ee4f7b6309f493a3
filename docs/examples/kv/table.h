/* Entries, and a chained hash table of them. */
#ifndef KV_TABLE_H
#define KV_TABLE_H

#include "docs/examples/kv/buffer.h"

/* Deadlines are milliseconds since 1970. A deletion is an entry that expired long ago. */
#define KV_NEVER INT64_MAX
#define KV_DELETED INT64_C(0)

/* One allocation. Its key, value and deadline never change. */
struct kv_entry {
    struct kv_entry *next;
    uint64_t hash;
    int64_t deadline_ms;
    uint64_t version;  /* see kv_txn_version() */
    size_t heap_index; /* see expiry.h */
    uint32_t key_len, value_len;
    char bytes[]; /* the key, then the value */
};

static inline struct kv_bytes kv_entry_key(const struct kv_entry *entry) {
    return (struct kv_bytes){entry->bytes, entry->key_len};
}

static inline struct kv_bytes kv_entry_value(const struct kv_entry *entry) {
    return (struct kv_bytes){entry->bytes + entry->key_len, entry->value_len};
}

static inline bool kv_entry_is_live(const struct kv_entry *entry, int64_t now_ms) {
    return entry != NULL && now_ms <= entry->deadline_ms;
}

/* Zeroed, it is empty. It owns its entries. */
struct kv_table {
    struct kv_entry **buckets;
    size_t n_buckets; /* 0 or a power of two */
    size_t count;
};

struct kv_entry *kv_table_find(const struct kv_table *table, uint64_t hash, struct kv_bytes key);

/* Makes room for `extra` calls of kv_table_add(), whose keys must not be in the table. */
void kv_table_reserve(struct kv_table *table, size_t extra);
void kv_table_add(struct kv_table *table, struct kv_entry *entry);
void kv_table_remove(struct kv_table *table, const struct kv_entry *entry);

/* The entry after `entry`, or the first after NULL. NULL at the end. */
struct kv_entry *kv_table_next(const struct kv_table *table, const struct kv_entry *entry);

void kv_table_clear(struct kv_table *table);

#endif
