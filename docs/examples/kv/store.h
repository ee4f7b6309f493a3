/*
 * The keys in memory. The store holds only what is in the log, so anyone may reveal what it says.
 * Changes wait in a transaction, which sees them on top of the store, until they are logged.
 *
 * Only the writer changes the store, under `lock`. It reads without the lock; others take it.
 */
#ifndef KV_STORE_H
#define KV_STORE_H

#include <xtc.h>

#include "docs/examples/kv/expiry.h"
#include "docs/examples/kv/hash.h"

enum { KV_REMOVAL_SLOTS = 4096 };

struct kv_store {
    xtc_arwlock_t *lock;
    struct kv_seed seed;
    struct kv_table table;
    struct kv_expiry expiry;
    size_t n_bytes;  /* of keys and values */
    uint64_t n_puts; /* numbers the entries; only the writer uses it */
    /* By hash, the version that a key had when it left the table. */
    uint64_t removals[KV_REMOVAL_SLOTS];
};

/* The store at one instant, and changes to it. One that changed nothing needs no ending. */
struct kv_txn {
    struct kv_store *store;
    int64_t now_ms;
    struct kv_table changes;
    int64_t n_added; /* live keys, less those deleted */
    size_t n_bytes;  /* of all the keys and values that were put */
};

struct kv_txn kv_txn_begin(struct kv_store *store);

/* NULL if the key is missing or has expired. */
const struct kv_entry *kv_txn_get(const struct kv_txn *txn, struct kv_bytes key);
int64_t kv_txn_count(const struct kv_txn *txn);
int64_t kv_txn_count_expiring(const struct kv_txn *txn);

/*
 * A number that changes whenever the key is set, is deleted or expires, and never changes back.
 * Missing keys share their numbers, so one in KV_REMOVAL_SLOTS changes when another key is removed.
 */
uint64_t kv_txn_version(const struct kv_txn *txn, struct kv_bytes key);

void kv_txn_put(struct kv_txn *txn, struct kv_bytes key, struct kv_bytes value,
                int64_t deadline_ms);

/* Each leaves the transaction empty. Readers see all of a commit or none of it. */
void kv_txn_commit(struct kv_txn *txn);
void kv_txn_abort(struct kv_txn *txn);

/* Frees up to `max` expired entries, and says whether there are more. */
bool kv_store_reclaim(struct kv_store *store, int64_t now_ms, size_t max);

/* For when there are no readers. */
void kv_store_clear(struct kv_store *store);

/* The same, for a writer that starts. That repairs a lock which the last one's crash poisoned. */
void kv_store_reset(struct kv_store *store);

#endif
