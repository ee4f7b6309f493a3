/* The entries that have a deadline, in a binary heap with the earliest on top. */
#ifndef KV_EXPIRY_H
#define KV_EXPIRY_H

#include "docs/examples/kv/table.h"

/* Zeroed, it is empty. It does not own its entries. */
struct kv_expiry {
    struct kv_entry **heap;
    size_t count, cap;
};

/* Makes room for `extra` calls of kv_expiry_add(). */
void kv_expiry_reserve(struct kv_expiry *expiry, size_t extra);
void kv_expiry_add(struct kv_expiry *expiry, struct kv_entry *entry);
void kv_expiry_remove(struct kv_expiry *expiry, const struct kv_entry *entry);

/* An entry that has expired, or NULL; and how many have, in time proportional to the answer. */
struct kv_entry *kv_expiry_due(const struct kv_expiry *expiry, int64_t now_ms);
size_t kv_expiry_count_due(const struct kv_expiry *expiry, int64_t now_ms);

void kv_expiry_clear(struct kv_expiry *expiry);

#endif
