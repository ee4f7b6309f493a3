/* What each request does to a transaction, and what it answers. Nothing here waits. */
#ifndef KV_COMMANDS_H
#define KV_COMMANDS_H

#include "docs/examples/kv/session.h"

/* A batch pauses once it has this much to send, which bounds what a slow reader costs. */
enum { KV_REPLY_PAUSE_BYTES = 64 << 10 };

/* The requests that a client has sent, and the replies that it is owed. */
struct kv_batch {
    struct kv_parser parser;
    size_t n_done; /* how many of the requests have been answered */
    struct kv_session session;
    struct kv_buffer replies;
};

/*
 * Each runs the batch until it ends, pauses or hangs up. The first also stops before a write, and
 * then returns true. The second refuses writes with the reason `refusal`, unless that is NULL.
 */
bool kv_run_reads(struct kv_batch *batch, struct kv_txn *txn);
void kv_run_all(struct kv_batch *batch, struct kv_txn *txn, const char *refusal);

#endif
