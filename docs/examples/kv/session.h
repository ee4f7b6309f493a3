/*
 * What a connection remembers between requests: its name, its queue since MULTI and its watches.
 *
 * When a commit fails, the writer runs a batch again from where it began. So restoring an earlier
 * copy of `state` must undo all that has been done since. For that, the buffers only grow while a
 * batch runs, and `state` says which part of each is in use.
 */
#ifndef KV_SESSION_H
#define KV_SESSION_H

#include "docs/examples/kv/parser.h"
#include "docs/examples/kv/store.h"

/* What a command does to the store. A transaction has the highest of its commands'. */
enum kv_effect { KV_NO_KEYS, KV_READS, KV_DELETES, KV_ADDS };

struct kv_range {
    size_t start, end;
};

struct kv_state {
    bool hangs_up;
    bool is_resp3;
    bool lacks_database; /* a SELECT was refused, so the client does not mean database 0 */
    bool is_in_multi;
    bool must_abort; /* a command since MULTI, or a WATCH, was refused */
    enum kv_effect queued_effect;
    size_t n_queued;
    size_t queued_write_bytes; /* the memory that the entries of the queued writes will take */
    struct kv_range name, queue, watches;
};

/* Zeroed, it is that of a new connection. */
struct kv_session {
    int64_t id;
    struct kv_state state;
    struct kv_buffer name, queue, watches;
};

struct kv_bytes kv_session_name(const struct kv_session *session);
void kv_session_set_name(struct kv_session *session, struct kv_bytes name);

/* Copies a request to the end of the queue. False if there is no room for it. */
bool kv_session_enqueue(struct kv_session *session, const struct kv_request *request);

/* The queued request at `*at`, which begins as `state.queue.start`, and is moved to the next. */
struct kv_request kv_session_next_queued(const struct kv_session *session, size_t *at);

/* Notes the version that `key` has now. False if there is no room for it. */
bool kv_session_watch(struct kv_session *session, const struct kv_txn *txn, struct kv_bytes key);
bool kv_session_has_changed_watch(const struct kv_session *session, const struct kv_txn *txn);
void kv_session_unwatch(struct kv_session *session);

/* Leaves MULTI, and drops the queue and the watches. */
void kv_session_end_multi(struct kv_session *session);

/* Gives back the memory that is no longer in use. Earlier copies of `state` become invalid. */
void kv_session_trim(struct kv_session *session);
void kv_session_free(struct kv_session *session);

#endif
