#include "docs/examples/kv/call.h"

#include "docs/examples/kv/reply.h"
#include "docs/examples/kv/room.h"

/* Only the reply to an EXEC can grow this long. */
enum { MAX_REPLY_BYTES = 1 << 30 };

bool kv_call_arg_is(const struct kv_call *call, size_t index, const char *word) {
    struct kv_bytes given = kv_call_arg(call, index);
    size_t i = 0;

    for (; i < given.len && word[i] != '\0'; i++) {
        char c = given.data[i];

        if ((c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c) != word[i]) {
            return false;
        }
    }
    return i == given.len && word[i] == '\0';
}

void kv_call_reply_bulk(const struct kv_call *call, struct kv_bytes value) {
    size_t len = call->out->len + value.len;

    if (len > MAX_REPLY_BYTES) {
        kv_reply_error(call->out, "ERR reply exceeds maximum allowed size (1 GiB)");
    } else if (len > KV_SMALL_BYTES && !kv_room_for_client(2 * len)) {
        kv_reply_error(call->out, KV_NO_ROOM);
    } else {
        kv_reply_bulk(call->out, value);
    }
}
