#include "docs/examples/kv/store.h"

#include <string.h>

struct kv_txn kv_txn_begin(struct kv_store *store) {
    return (struct kv_txn){.store = store, .now_ms = xtc_clock_real() / XTC_MS};
}

/* The newest entry for a key, live or not. */
static const struct kv_entry *find_entry(const struct kv_txn *txn, uint64_t hash,
                                         struct kv_bytes key) {
    const struct kv_entry *entry = kv_table_find(&txn->changes, hash, key);

    return entry != NULL ? entry : kv_table_find(&txn->store->table, hash, key);
}

const struct kv_entry *kv_txn_get(const struct kv_txn *txn, struct kv_bytes key) {
    uint64_t hash = kv_hash(txn->store->seed, key.data, key.len);
    const struct kv_entry *entry = find_entry(txn, hash, key);

    return kv_entry_is_live(entry, txn->now_ms) ? entry : NULL;
}

int64_t kv_txn_count(const struct kv_txn *txn) {
    const struct kv_store *store = txn->store;

    return (int64_t)(store->table.count - kv_expiry_count_due(&store->expiry, txn->now_ms)) +
           txn->n_added;
}

static bool is_expiring(const struct kv_entry *entry, int64_t now_ms) {
    return kv_entry_is_live(entry, now_ms) && entry->deadline_ms != KV_NEVER;
}

int64_t kv_txn_count_expiring(const struct kv_txn *txn) {
    const struct kv_store *store = txn->store;
    size_t count = store->expiry.count - kv_expiry_count_due(&store->expiry, txn->now_ms);

    for (struct kv_entry *entry = NULL; (entry = kv_table_next(&txn->changes, entry)) != NULL;) {
        struct kv_entry *old = kv_table_find(&store->table, entry->hash, kv_entry_key(entry));

        count += is_expiring(entry, txn->now_ms) - is_expiring(old, txn->now_ms);
    }
    return (int64_t)count;
}

/* An entry has an even version while it is live, and the next odd one afterwards. */
static uint64_t version_at(const struct kv_entry *entry, int64_t now_ms) {
    return entry->version + !kv_entry_is_live(entry, now_ms);
}

uint64_t kv_txn_version(const struct kv_txn *txn, struct kv_bytes key) {
    uint64_t hash = kv_hash(txn->store->seed, key.data, key.len);
    const struct kv_entry *entry = find_entry(txn, hash, key);

    return entry != NULL ? version_at(entry, txn->now_ms)
                         : txn->store->removals[hash % KV_REMOVAL_SLOTS];
}

static void note_removal(struct kv_store *store, const struct kv_entry *entry, int64_t now_ms) {
    store->removals[entry->hash % KV_REMOVAL_SLOTS] = version_at(entry, now_ms);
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
                               .version = 2 * ++txn->store->n_puts,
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
            note_removal(store, entry, txn->now_ms);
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
        note_removal(store, due, now_ms);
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

void kv_store_reset(struct kv_store *store) {
    int rc = xtc_arwlock_lock_to_repair(store->lock, XTC_FOREVER);

    if (rc != XTC_OK) {
        xtc_exit_self(rc);
    }
    kv_store_clear(store);
    xtc_arwlock_mark_repaired(store->lock);
    xtc_arwlock_unlock(store->lock);
}
