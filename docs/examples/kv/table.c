#include "docs/examples/kv/table.h"

#include <string.h>
#include <xtc.h>

enum { MIN_BUCKETS = 16 };

static size_t bucket_of(const struct kv_table *table, uint64_t hash) {
    return hash & (table->n_buckets - 1);
}

struct kv_entry *kv_table_find(const struct kv_table *table, uint64_t hash, struct kv_bytes key) {
    struct kv_entry *entry = table->count != 0 ? table->buckets[bucket_of(table, hash)] : NULL;

    while (entry != NULL && (entry->hash != hash || entry->key_len != key.len ||
                             memcmp(entry->bytes, key.data, key.len) != 0)) {
        entry = entry->next;
    }
    return entry;
}

void kv_table_reserve(struct kv_table *table, size_t extra) {
    struct kv_table larger = {.n_buckets = MIN_BUCKETS};

    if (table->count + extra <= table->n_buckets) {
        return;
    }
    while (larger.n_buckets < table->count + extra) {
        larger.n_buckets *= 2;
    }
    larger.buckets = kv_or_crash(xtc_calloc(larger.n_buckets, sizeof *larger.buckets));
    for (struct kv_entry *entry = kv_table_next(table, NULL), *next; entry != NULL; entry = next) {
        next = kv_table_next(table, entry);
        kv_table_add(&larger, entry);
    }
    xtc_free(table->buckets);
    *table = larger;
}

void kv_table_add(struct kv_table *table, struct kv_entry *entry) {
    struct kv_entry **bucket = &table->buckets[bucket_of(table, entry->hash)];

    entry->next = *bucket;
    *bucket = entry;
    table->count++;
}

void kv_table_remove(struct kv_table *table, const struct kv_entry *entry) {
    struct kv_entry **link = &table->buckets[bucket_of(table, entry->hash)];

    while (*link != entry) {
        link = &(*link)->next;
    }
    *link = entry->next;
    table->count--;
}

struct kv_entry *kv_table_next(const struct kv_table *table, const struct kv_entry *entry) {
    struct kv_entry *next = entry != NULL ? entry->next : NULL;
    size_t bucket = entry != NULL ? bucket_of(table, entry->hash) + 1 : 0;

    while (next == NULL && bucket < table->n_buckets) {
        next = table->buckets[bucket++];
    }
    return next;
}

void kv_table_clear(struct kv_table *table) {
    for (struct kv_entry *entry = kv_table_next(table, NULL), *next; entry != NULL; entry = next) {
        next = kv_table_next(table, entry);
        xtc_free(entry);
    }
    xtc_free(table->buckets);
    *table = (struct kv_table){0};
}
