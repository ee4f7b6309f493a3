#include "docs/examples/kv/store.h"

#include <string.h>

struct kv_txn kv_txn_begin(struct kv_store *store) {
    return (struct kv_txn){.store = store, .now_ms = xtc_clock_real() / XTC_MS};
}

const struct kv_entry *kv_txn_get(const struct kv_txn *txn, struct kv_bytes key) {
    uint64_t hash = kv_hash(txn->store->seed, key.data, key.len);
    const struct kv_entry *entry = kv_table_find(&txn->changes, hash, key);

    if (entry == NULL) {
        entry = kv_table_find(&txn->store->table, hash, key);
    }
    return kv_entry_is_live(entry, txn->now_ms) ? entry : NULL;
}

int64_t kv_txn_count(const struct kv_txn *txn) {
    const struct kv_store *store = txn->store;

    return (int64_t)(store->table.count - kv_expiry_count_due(&store->expiry, txn->now_ms)) +
           txn->n_added;
}

void kv_txn_put(struct kv_txn *txn, struct kv_bytes key, struct kv_bytes value,
                int64_t deadline_ms) {
    uint64_t hash = kv_hash(txn->store->seed, key.data, key.len);
    struct kv_entry *changed = kv_table_find(&txn->changes, hash, key);
    struct kv_entry *old = changed != NULL ? changed : kv_table_find(&txn->store->table, hash, key);
    struct kv_entry *entry;

    kv_table_reserve(&txn->changes, 1);
    entry = kv_or_crash(xtc_malloc(sizeof *entry + key.len + value.len));
    *entry = (struct kv_entry){.hash = hash,
                               .deadline_ms = deadline_ms,
                               .key_len = (uint32_t)key.len,
                               .value_len = (uint32_t)value.len};
    memcpy(entry->bytes, key.data, key.len);
    memcpy(entry->bytes + key.len, value.data, value.len);
    txn->n_added += kv_entry_is_live(entry, txn->now_ms) - kv_entry_is_live(old, txn->now_ms);
    txn->n_bytes += key.len + value.len;
    if (changed != NULL) {
        kv_table_remove(&txn->changes, changed);
        xtc_free(changed);
    }
    kv_table_add(&txn->changes, entry);
}

static void lock_for_writing(struct kv_store *store) {
    int rc = xtc_arwlock_wrlock(store->lock, XTC_FOREVER);

    if (rc != XTC_OK) {
        xtc_exit_self(rc);
    }
}

static void add_entry(struct kv_store *store, struct kv_entry *entry) {
    kv_table_add(&store->table, entry);
    if (entry->deadline_ms != KV_NEVER) {
        kv_expiry_add(&store->expiry, entry);
    }
    store->n_bytes += entry->key_len + entry->value_len;
}

static void free_entry(struct kv_store *store, struct kv_entry *entry) {
    kv_table_remove(&store->table, entry);
    if (entry->deadline_ms != KV_NEVER) {
        kv_expiry_remove(&store->expiry, entry);
    }
    store->n_bytes -= entry->key_len + entry->value_len;
    xtc_free(entry);
}

void kv_txn_commit(struct kv_txn *txn) {
    struct kv_store *store = txn->store;
    struct kv_table *changes = &txn->changes;

    lock_for_writing(store);
    /* Allocating comes first, so that a crash for want of memory leaves no half of a commit. */
    kv_table_reserve(&store->table, changes->count);
    kv_expiry_reserve(&store->expiry, changes->count);
    for (struct kv_entry *entry = kv_table_next(changes, NULL), *next; entry; entry = next) {
        struct kv_entry *old = kv_table_find(&store->table, entry->hash, kv_entry_key(entry));

        next = kv_table_next(changes, entry);
        kv_table_remove(changes, entry);
        if (old != NULL) {
            free_entry(store, old);
        }
        if (kv_entry_is_live(entry, txn->now_ms)) {
            add_entry(store, entry);
        } else {
            xtc_free(entry);
        }
    }
    xtc_arwlock_unlock(store->lock);
    kv_txn_abort(txn);
}

void kv_txn_abort(struct kv_txn *txn) {
    kv_table_clear(&txn->changes);
    txn->n_added = 0;
    txn->n_bytes = 0;
}

bool kv_store_reclaim(struct kv_store *store, int64_t now_ms, size_t max) {
    struct kv_entry *due;

    lock_for_writing(store);
    while ((due = kv_expiry_due(&store->expiry, now_ms)) != NULL && max-- > 0) {
        free_entry(store, due);
    }
    xtc_arwlock_unlock(store->lock);
    return due != NULL;
}

void kv_store_clear(struct kv_store *store) {
    kv_table_clear(&store->table);
    kv_expiry_clear(&store->expiry);
    store->n_bytes = 0;
}
