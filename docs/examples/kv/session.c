#include "docs/examples/kv/session.h"

#include <stdalign.h>
#include <string.h>

#include "docs/examples/kv/room.h"

/* The most that the queue, or the watches, may hold. */
enum { MAX_LIST_BYTES = 1 << 30 };

/* An item of the queue. The request's bytes follow its spans. */
struct queued {
    size_t size, n_args;
    struct kv_span args[];
};

struct watch {
    size_t size, key_len;
    uint64_t version;
    char key[];
};

/* Adds `size` bytes to the part in use, over whatever an undone run left there. */
static char *extend(struct kv_buffer *buffer, struct kv_range *used, size_t size) {
    char *room;

    buffer->len = used->end;
    room = kv_buffer_reserve(buffer, size);
    used->end = buffer->len += size;
    return room;
}

/* Rounds `*size` up so that the next item is aligned too. NULL if there is no room. */
static void *add_item(struct kv_buffer *buffer, struct kv_range *used, size_t *size) {
    size_t end;

    *size += -*size % alignof(struct watch);
    end = used->end + *size;
    if (end - used->start > MAX_LIST_BYTES ||
        (end > buffer->cap && end > KV_SMALL_BYTES && !kv_room_for_client(2 * end))) {
        return NULL;
    }
    return extend(buffer, used, *size);
}

struct kv_bytes kv_session_name(const struct kv_session *session) {
    struct kv_range used = session->state.name;

    if (used.start == used.end) {
        return kv_text("");
    }
    return (struct kv_bytes){session->name.data + used.start, used.end - used.start};
}

void kv_session_set_name(struct kv_session *session, struct kv_bytes name) {
    struct kv_range *used = &session->state.name;

    used->start = used->end;
    memcpy(extend(&session->name, used, name.len), name.data, name.len);
}

bool kv_session_enqueue(struct kv_session *session, const struct kv_request *request) {
    struct kv_span last = request->args[request->n_args - 1];
    size_t args_size = request->n_args * sizeof last, data_size = (size_t)last.offset + last.len;
    size_t size = sizeof(struct queued) + args_size + data_size;
    struct queued *item = add_item(&session->queue, &session->state.queue, &size);

    if (item == NULL) {
        return false;
    }
    item->size = size;
    item->n_args = request->n_args;
    memcpy(item->args, request->args, args_size);
    memcpy(item->args + item->n_args, request->data, data_size);
    session->state.n_queued++;
    return true;
}

struct kv_request kv_session_next_queued(const struct kv_session *session, size_t *at) {
    const struct queued *item = (const struct queued *)(session->queue.data + *at);

    *at += item->size;
    return (struct kv_request){(const char *)(item->args + item->n_args), item->args, item->n_args};
}

bool kv_session_watch(struct kv_session *session, const struct kv_txn *txn, struct kv_bytes key) {
    size_t size = sizeof(struct watch) + key.len;
    struct watch *watch = add_item(&session->watches, &session->state.watches, &size);

    if (watch == NULL) {
        return false;
    }
    *watch = (struct watch){size, key.len, kv_txn_version(txn, key)};
    memcpy(watch->key, key.data, key.len);
    return true;
}

bool kv_session_has_changed_watch(const struct kv_session *session, const struct kv_txn *txn) {
    for (size_t at = session->state.watches.start; at < session->state.watches.end;) {
        const struct watch *watch = (const struct watch *)(session->watches.data + at);

        if (kv_txn_version(txn, (struct kv_bytes){watch->key, watch->key_len}) != watch->version) {
            return true;
        }
        at += watch->size;
    }
    return false;
}

void kv_session_unwatch(struct kv_session *session) {
    session->state.watches.start = session->state.watches.end;
    session->state.must_abort = false;
}

void kv_session_end_multi(struct kv_session *session) {
    struct kv_state *state = &session->state;

    state->is_in_multi = false;
    state->queued_effect = KV_NO_KEYS;
    state->n_queued = state->queued_write_bytes = 0;
    state->queue.start = state->queue.end;
    kv_session_unwatch(session);
}

static void keep_only(struct kv_buffer *buffer, struct kv_range *used) {
    if (buffer->data != NULL) {
        buffer->len = used->end;
        kv_buffer_drop_front(buffer, used->start);
        *used = (struct kv_range){0, buffer->len};
        kv_buffer_trim(buffer, 0);
    }
}

void kv_session_trim(struct kv_session *session) {
    keep_only(&session->name, &session->state.name);
    keep_only(&session->queue, &session->state.queue);
    keep_only(&session->watches, &session->state.watches);
}

void kv_session_free(struct kv_session *session) {
    kv_buffer_free(&session->name);
    kv_buffer_free(&session->queue);
    kv_buffer_free(&session->watches);
}
