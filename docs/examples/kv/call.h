/* One request as a command sees it: its arguments, its transaction and where its reply goes. */
#ifndef KV_CALL_H
#define KV_CALL_H

#include "docs/examples/kv/session.h"

#define KV_NOT_AN_INTEGER "ERR value is not an integer or out of range"
#define KV_SYNTAX_ERROR "ERR syntax error"

struct kv_call {
    struct kv_request request;
    struct kv_txn *txn;
    struct kv_buffer *out;
    struct kv_session *session;
    struct kv_state *state; /* the session's */
};

static inline struct kv_bytes kv_call_arg(const struct kv_call *call, size_t index) {
    return kv_arg(&call->request, index);
}

/* Whether an argument is the lower-case `word`, in any case. */
bool kv_call_arg_is(const struct kv_call *call, size_t index, const char *word);

/* Replies with `value`, or with an error if there is no room for it. */
void kv_call_reply_bulk(const struct kv_call *call, struct kv_bytes value);

#endif
