/*
 * Read what has arrived, run it, send the replies, repeat. Nothing is read while replies wait, so a
 * client that does not take them is held up by TCP, and holds up only this process.
 *
 * Frames stay small here, so that an idle connection has touched one page of its stack.
 */
#include "docs/examples/kv/connection.h"

#include "docs/examples/kv/reply.h"
#include "docs/examples/kv/room.h"

enum {
    MIN_READ_BYTES = 448,
    MAX_BATCH_BYTES = 256 << 10,
    /* The buffers that a connection keeps: all of them while it is quiet, and each while busy. */
    QUIET_KEEP_BYTES = 1536,
    BUSY_KEEP_BYTES = 1 << 20,
};

#define QUIET_NS (100 * XTC_MS)

struct connection {
    xtc_stream_t stream;
    const struct kv_writer *writer;
    struct kv_batch batch;
};

/* Appends to the input. Returns the number of bytes, 0 at the end of the stream, or an error. */
static int read_some(struct connection *self, int64_t timeout_ns) {
    struct kv_buffer *input = &self->batch.parser.input;
    bool doubles = input->cap - input->len < MIN_READ_BYTES && input->cap > KV_SMALL_BYTES;
    size_t cap, n;
    char *room;
    int rc;

    if (doubles && !kv_room_for_client(2 * kv_parser_footprint(&self->batch.parser))) {
        return XTC_E_NOMEM;
    }
    room = kv_buffer_reserve(input, MIN_READ_BYTES);
    cap = input->cap - input->len;
    rc = xtc_stream_read(self->stream, room, cap < MAX_BATCH_BYTES ? cap : MAX_BATCH_BYTES, &n,
                         timeout_ns);
    input->len += n;
    return rc != XTC_OK ? rc : (int)n;
}

static void trim_buffers(struct kv_batch *batch, size_t keep) {
    kv_parser_trim(&batch->parser, keep);
    kv_buffer_trim(&batch->replies, keep);
}

/* Waits for input, and returns as read_some() does. */
static int receive(struct connection *self) {
    struct kv_batch *batch = &self->batch;
    const struct kv_buffer *input = &batch->parser.input;
    bool is_large = kv_parser_footprint(&batch->parser) + batch->replies.cap > QUIET_KEEP_BYTES;
    int n = read_some(self, is_large ? QUIET_NS : XTC_FOREVER);

    if (n == XTC_E_AGAIN) {
        trim_buffers(batch, 0);
        n = read_some(self, XTC_FOREVER);
    }
    /* A full buffer may have cut a pipeline short, whose writes should share a commit. */
    for (int more = n; more > 0 && input->len == input->cap && input->len < MAX_BATCH_BYTES;) {
        more = read_some(self, 0);
    }
    return n;
}

/* Reads run here, straight on the store. From its first write on, a batch is the writer's. */
static bool run_batch(struct connection *self) {
    struct kv_store *store = self->writer->store;
    struct kv_txn txn;
    bool wants_writer;

    if (xtc_arwlock_rdlock(store->lock, XTC_FOREVER) != XTC_OK) {
        return false;
    }
    txn = kv_txn_begin(store);
    wants_writer = kv_run_reads(&self->batch, &txn);
    xtc_arwlock_unlock(store->lock);
    return !wants_writer || kv_writer_run(self->writer, &self->batch) == XTC_OK;
}

static bool send_replies(struct connection *self) {
    struct kv_buffer *replies = &self->batch.replies;
    int rc = xtc_stream_write(self->stream, replies->data, replies->len, XTC_FOREVER);

    replies->len = 0;
    return rc == XTC_OK;
}

/* Answers the whole requests in the input. False if the conversation is over. */
static bool answer(struct connection *self) {
    struct kv_batch *batch = &self->batch;

    kv_parse(&batch->parser);
    while (batch->n_done < batch->parser.n_requests) {
        if (!run_batch(self) || !send_replies(self) || batch->session.state.hangs_up) {
            return false;
        }
    }
    if (batch->parser.error[0] != '\0') {
        kv_error_begin(&batch->replies, "ERR Protocol error: ");
        kv_error_add(&batch->replies, batch->parser.error, SIZE_MAX);
        kv_error_end(&batch->replies, "");
        send_replies(self);
        return false;
    }
    batch->n_done = 0;
    kv_parser_discard(&batch->parser);
    kv_session_trim(&batch->session);
    trim_buffers(batch, BUSY_KEEP_BYTES);
    return true;
}

void kv_connection_refuse(xtc_stream_t stream) {
    static const char error[] = "-" KV_NO_ROOM "\r\n";

    xtc_stream_write(stream, error, sizeof error - 1, 0);
}

static void release(void *arg) {
    struct connection *self = arg;

    kv_parser_free(&self->batch.parser);
    kv_session_free(&self->batch.session);
    kv_buffer_free(&self->batch.replies);
    xtc_free(self);
}

void kv_connection_serve(xtc_stream_t stream, const struct kv_writer *writer, int64_t id) {
    struct connection *self = xtc_malloc(sizeof *self);
    int n;

    /* The hook is for a buffer that cannot grow, which ends the process where it stands. */
    if (self == NULL || xtc_defer_push(release, self) != XTC_OK) {
        xtc_free(self);
        kv_connection_refuse(stream);
        return;
    }
    *self = (struct connection){.stream = stream, .writer = writer, .batch.session.id = id};
    do {
        n = receive(self);
    } while (n > 0 && answer(self));
    if (n == XTC_E_NOMEM) {
        kv_connection_refuse(stream);
    }
    xtc_defer_pop(1);
}
