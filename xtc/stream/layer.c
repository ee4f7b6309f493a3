/* Moving bytes between a layer and its socket. */
#include "xtc/stream/layer.h"

#include <stdio.h>
#include <string.h>

#include "xtc/io/writers.h"
#include "xtc/mem/block.h"

enum {
    LAYER_WAITING_BYTES = 2048, /* the buffer of a receive that may wait, which is on the stack */
    LAYER_BATCH_BYTES = 64 << 10,
    LAYER_GATHER_BYTES = 16 << 10, /* smaller pieces of a vector are encoded together */
    LAYER_OUTPUT_MAX = 4 * LAYER_BATCH_BYTES,
    LAYER_ROUNDS_WITHOUT_WAIT = 8, /* receives in a read with no timeout, which cannot yield */
};

/* ---- Calling the layer's functions, with its lock held ---- */

struct layer_step {
    xtc_layer_io_t io; /* first, for xtc_layer_emit() */
    struct xtc__layer *layer;
    const char *call;
};

static struct layer_step layer_step(const struct xtc__stream_call *call) {
    return (struct layer_step){{.cause = call->layer->cause}, call->layer, call->fd.use.call};
}

static int layer_reserve(const struct layer_step *step, size_t len) {
    struct xtc__unread *output = &step->layer->output;
    size_t cap = 2 * output->end + len;
    char *data;

    if (output->cap - output->end >= len) {
        return XTC_OK;
    }
    if ((data = xtc__alloc(step->call, cap)) == NULL) {
        return XTC_E_NOMEM;
    }
    if (output->end != 0) {
        memcpy(data, output->data, output->end);
    }
    xtc_free(output->data);
    output->data = data;
    output->cap = cap;
    return XTC_OK;
}

int xtc_layer_emit(xtc_layer_io_t *io, const void *buf, size_t len) {
    const struct layer_step *step = (const struct layer_step *)io;
    struct xtc__unread *output = &step->layer->output;
    int rc;

    if (step->layer->is_mute || len == 0) {
        return XTC_OK;
    }
    if ((rc = layer_reserve(step, len)) == XTC_OK) {
        memcpy(output->data + output->end, buf, len);
        output->end += len;
    }
    return rc;
}

static void layer_break(struct xtc__layer *layer, int code, const char *cause) {
    if (layer->failure == XTC_OK) {
        layer->failure = code;
        (void)snprintf(layer->cause, sizeof layer->cause, "%s", cause);
    }
}

/* Calls `decode`, or `handshake` if `buf` is NULL. A failure is kept in the layer. */
static int layer_feed(const struct xtc__stream_call *call, void *buf, size_t cap, size_t *n) {
    struct layer_step step = layer_step(call);
    struct xtc__layer *layer = call->layer;
    struct xtc__unread *input = &layer->input;
    int rc;

    if (layer->failure != XTC_OK) {
        return layer->failure;
    }
    step.io.input = input->data != NULL ? input->data + input->start : "";
    step.io.n_input = input->end - input->start;
    step.io.has_ended = layer->input_has_ended;
    rc = buf != NULL ? layer->ops->decode(layer->state, &step.io, buf, cap, n)
                     : layer->ops->handshake(layer->state, &step.io);
    input->start = input->end - step.io.n_input;
    if (step.io.n_input == 0) {
        xtc_free(input->data);
        *input = (struct xtc__unread){0};
    }
    if (rc != XTC_E_AGAIN) {
        layer->failure = rc;
    } else if (step.io.n_input != 0 || step.io.has_ended) {
        layer_break(layer, XTC_E_INVAL,
                    "the layer wants input, and has some left or cannot get more");
    } else if (layer->output.end > LAYER_OUTPUT_MAX) {
        layer_break(layer, XTC_E_IO, "the peer keeps asking for answers that it does not read");
    }
    return layer->failure != XTC_OK ? layer->failure : rc;
}

/* The cause never changes once there is a failure, so this needs no lock. */
static int layer_fail(const struct xtc__stream_call *call) {
    return xtc__fail_now(call->layer->failure, 0, call->fd.use.call, "%s", call->layer->cause);
}

/* ---- The socket ---- */

/*
 * Sends the output. The caller is the descriptor's writer. If the rest cannot be sent, the layer
 * goes mute, except that with `may_resume` a full socket only leaves the rest for later.
 */
static int layer_send(struct xtc__layer *layer, struct xtc__fd_call *fd, bool may_resume) {
    int rc = XTC_OK;

    xtc__layer_lock(layer);
    while (layer->output.data != NULL && rc == XTC_OK) {
        struct xtc__unread taken = layer->output;
        struct iovec rest = {taken.data + taken.start, taken.end - taken.start};
        size_t n = 0;

        layer->output = (struct xtc__unread){0};
        layer->has_sender = true;
        xtc__layer_unlock(layer);
        rc = xtc__transfer_send_all(fd, &rest, 1, &n);
        taken.start += n;
        xtc__layer_lock(layer);
        layer->has_sender = false;
        if (may_resume && (rc == XTC_E_AGAIN || rc == XTC_E_ABORTED)) {
            XTC_ASSERT(layer->output.data == NULL); /* the caller is the reader as well */
            layer->output = taken;
            break;
        }
        xtc_free(taken.data);
        if (rc != XTC_OK) {
            layer->is_mute = true;
            xtc_free(layer->output.data);
            layer->output = (struct xtc__unread){0};
        }
    }
    xtc__layer_unlock(layer);
    return rc;
}

static struct xtc__fd_call layer_without_wait(const struct xtc__stream_call *call) {
    return (struct xtc__fd_call){.use = call->fd.use, .deadline_ns = -1, .received = -EAGAIN};
}

/* Sends what a read has emitted, as far as there is room. Returns false if some is left. */
XTC_COLD static bool layer_send_for_reader(const struct xtc__stream_call *call) {
    struct xtc__fd_call now = layer_without_wait(call);
    int rc = xtc__writers_enter(&now.use, 0, &now.deadline_ns);

    rc = rc == XTC_OK ? layer_send(call->layer, &now, true) : rc;
    xtc__writers_leave(&now.use);
    return rc != XTC_E_AGAIN && rc != XTC_E_ABORTED;
}

/* Receives a batch if it is there already. An idle stream must not hold so large a buffer. */
static int layer_receive_batch(const struct xtc__stream_call *call) {
    struct xtc__fd_call now = layer_without_wait(call);
    struct xtc__layer *layer = call->layer;
    struct iovec room = {xtc__alloc(now.use.call, LAYER_BATCH_BYTES), LAYER_BATCH_BYTES};
    size_t n = 0;
    int rc = room.iov_base != NULL ? xtc__transfer_receive(&now, &room, 1, &n) : XTC_E_AGAIN;

    layer->input_is_plentiful = n == LAYER_BATCH_BYTES;
    layer->input_has_ended = rc == XTC_OK && n == 0;
    if (n != 0) {
        layer->input = (struct xtc__unread){.data = room.iov_base, .end = n};
    } else {
        xtc_free(room.iov_base);
    }
    return rc;
}

/* Receives, and sheds the caller's stack if that takes long. */
static int layer_await_input(struct xtc__stream_call *call, struct iovec room, size_t *n) {
    int64_t deadline_ns = xtc__fd_call_deadline(&call->fd);
    struct xtc__fd_call part = call->fd;
    int rc;

    if (xtc__current_fiber() != NULL && !xtc__has_expired(part.timeout_ns)) {
        part.deadline_ns = xtc__earlier(deadline_ns, xtc__deadline_after(XTC__STREAM_IDLE_NS));
    }
    rc = xtc__transfer_receive(&part, &room, 1, n);
    if (rc == XTC_E_AGAIN && part.deadline_ns != deadline_ns) {
        xtc__fiber_shed_stack(xtc__current());
        part.deadline_ns = deadline_ns;
        rc = xtc__transfer_receive(&part, &room, 1, n);
    }
    return rc;
}

/* Waits for input, or for the end of it. The layer has none left. */
XTC_NOINLINE static int layer_receive(struct xtc__stream_call *call) {
    struct xtc__layer *layer = call->layer;
    char bytes[LAYER_WAITING_BYTES];
    struct iovec room = {bytes, sizeof bytes};
    size_t n = 0;
    int rc = layer->input_is_plentiful ? layer_receive_batch(call) : XTC_E_AGAIN;

    if (rc != XTC_E_AGAIN) {
        return rc;
    }
    rc = layer_await_input(call, room, &n);
    layer->input_is_plentiful = n == sizeof bytes;
    layer->input_has_ended = rc == XTC_OK && n == 0;
    if (n != 0 && (layer->input.data = xtc__alloc(call->fd.use.call, n)) != NULL) {
        memcpy(layer->input.data, bytes, n);
        layer->input.end = n;
    } else if (n != 0) {
        xtc__layer_lock(layer);
        layer_break(layer, XTC_E_NOMEM, "there was no memory to keep its input in");
        xtc__layer_unlock(layer);
    }
    return rc;
}

/* ---- The calls ---- */

int xtc__layer_handshake(struct xtc__stream_call *call) {
    struct xtc__layer *layer = call->layer;
    int step = XTC_E_AGAIN;
    int rc = XTC_OK;

    while (step == XTC_E_AGAIN && rc == XTC_OK && (rc = xtc__transfer_pause(&call->fd)) == XTC_OK) {
        xtc__layer_lock(layer);
        step = layer_feed(call, NULL, 0, NULL);
        xtc__layer_unlock(layer);
        rc = layer_send(layer, &call->fd, false); /* after a failure, it tells the peer why */
        rc = rc == XTC_OK && step == XTC_E_AGAIN ? layer_receive(call) : rc;
    }
    if (step == XTC_OK && rc == XTC_E_IO && !xtc__fd_was_closed(&call->fd.use)) {
        rc = XTC_OK; /* the peer has left without our last bytes, but its own can still be read */
    }
    rc = step != XTC_OK && step != XTC_E_AGAIN ? layer_fail(call) : rc;
    xtc__layer_lock(layer);
    layer->is_established = rc == XTC_OK;
    if (rc != XTC_OK) {
        layer_break(layer, XTC_E_IO, "the handshake did not finish");
    }
    xtc__layer_unlock(layer);
    return rc;
}

/* Decodes as much as has arrived and fits. A failure that follows some bytes waits for its turn. */
static int layer_decode(const struct xtc__stream_call *call, struct iovec room, size_t *n) {
    struct xtc__layer *layer = call->layer;
    int rc = XTC_OK;

    xtc__layer_lock(layer);
    while (rc == XTC_OK && *n < room.iov_len && !layer->has_decoded_end) {
        size_t got = 0;

        if (layer->input.data != NULL) {
            XTC_POKE(&layer->has_had_input, true);
        }
        rc = layer_feed(call, (char *)room.iov_base + *n, room.iov_len - *n, &got);
        *n += rc == XTC_OK ? got : 0;
        layer->has_decoded_end = rc == XTC_OK && got == 0;
    }
    layer->owes_output = layer->output.data != NULL && !layer->has_sender;
    xtc__layer_unlock(layer);
    return *n != 0 ? XTC_OK : rc;
}

/* Waits for input or for room. `*has_input` is false if the caller should only try to send. */
XTC_COLD static int layer_await_either(struct xtc__stream_call *call, bool *has_input) {
    uint32_t ready = 0;
    int rc = xtc__fd_wait(&call->fd, XTC_IO_READABLE | XTC_IO_WRITABLE, false, &ready);

    *has_input = (ready & ~XTC_IO_WRITABLE) != 0;
    return rc;
}

int xtc__layer_read(struct xtc__stream_call *call, struct iovec room, size_t *n) {
    struct xtc__layer *layer = call->layer;
    bool may_wait = !xtc__has_expired(call->fd.timeout_ns);

    for (unsigned round = 0;; round++) {
        int rc = layer_decode(call, room, n);
        bool has_input = true;

        if (XTC_UNLIKELY(layer->owes_output)) {
            layer->owes_output = !layer_send_for_reader(call);
        }
        if (rc != XTC_E_AGAIN) {
            return rc == XTC_OK ? rc : layer_fail(call);
        }
        if (!may_wait && round == LAYER_ROUNDS_WITHOUT_WAIT) {
            return XTC_E_AGAIN;
        }
        rc = round != 0 ? xtc__transfer_pause(&call->fd) : XTC_OK;
        if (rc == XTC_OK && XTC_UNLIKELY(layer->owes_output) && may_wait) {
            rc = layer_await_either(call, &has_input);
        }
        if (rc != XTC_OK || (has_input && (rc = layer_receive(call)) != XTC_OK)) {
            return rc;
        }
    }
}

/* What is left of a vector. */
struct layer_cursor {
    const struct iovec *iov, *end;
    size_t skip; /* the bytes of the first element that have been taken */
};

/* Takes up to `max` bytes that lie together. The result is empty at the end. */
static struct iovec layer_take(struct layer_cursor *cursor, size_t max) {
    struct iovec piece = {0};

    if (cursor->iov != cursor->end) {
        size_t left = cursor->iov->iov_len - cursor->skip;

        piece =
            (struct iovec){(char *)cursor->iov->iov_base + cursor->skip, left < max ? left : max};
        cursor->skip += piece.iov_len;
    }
    for (; cursor->iov != cursor->end && cursor->skip == cursor->iov->iov_len; cursor->iov++) {
        cursor->skip = 0;
    }
    return piece;
}

/* Takes the next piece to encode. Short ones are joined in `*scratch`, if there is memory for it.
 */
static struct iovec layer_next_piece(const char *call, struct layer_cursor *cursor,
                                     char **scratch) {
    struct iovec piece = layer_take(cursor, LAYER_BATCH_BYTES);
    size_t len = 0;

    if (cursor->iov == cursor->end || piece.iov_len >= LAYER_GATHER_BYTES ||
        (*scratch == NULL && (*scratch = xtc__alloc(call, LAYER_GATHER_BYTES)) == NULL)) {
        return piece;
    }
    for (; piece.iov_len != 0; piece = layer_take(cursor, LAYER_GATHER_BYTES - len)) {
        memcpy(*scratch + len, piece.iov_base, piece.iov_len);
        len += piece.iov_len;
    }
    return (struct iovec){*scratch, len};
}

static int layer_encode(const struct xtc__stream_call *call, struct iovec piece) {
    struct layer_step step = layer_step(call);
    struct xtc__layer *layer = call->layer;
    int rc;

    xtc__layer_lock(layer);
    if (layer->failure != XTC_OK) {
        rc = layer_fail(call);
    } else if (layer->is_mute) {
        rc = xtc__fail(XTC_E_CLOSED, step.call, "the stream was shut down, or a write has failed");
    } else if ((rc = layer_reserve(&step, piece.iov_len + piece.iov_len / 64 + 64)) == XTC_OK) {
        /* That guess at the room saves copies, and finds a lack of memory before any harm is done.
         */
        layer->failure = layer->ops->encode(layer->state, &step.io, piece.iov_base, piece.iov_len);
        rc = layer->failure != XTC_OK ? layer_fail(call) : XTC_OK;
    }
    xtc__layer_unlock(layer);
    return rc;
}

int xtc__layer_write(struct xtc__stream_call *call, const struct iovec *iov, int n_iov, size_t *n) {
    struct layer_cursor cursor = {iov, n_iov != 0 ? iov + n_iov : iov, 0};
    char *scratch = NULL;
    int rc = XTC_OK;

    while (cursor.iov != cursor.end && cursor.iov->iov_len == 0) {
        cursor.iov++;
    }
    while (cursor.iov != cursor.end && rc == XTC_OK) {
        struct iovec piece = layer_next_piece(call->fd.use.call, &cursor, &scratch);

        rc = *n != 0 ? xtc__transfer_pause(&call->fd) : XTC_OK;
        if (rc == XTC_OK && (rc = layer_encode(call, piece)) == XTC_OK) {
            *n += piece.iov_len;
            rc = layer_send(call->layer, &call->fd, false);
        }
    }
    xtc_free(scratch);
    return rc;
}

int xtc__layer_finish(struct xtc__stream_call *call) {
    struct xtc__layer *layer = call->layer;
    struct layer_step step;
    int rc = XTC_OK;

    if (layer == NULL || xtc__writers_enter(&call->fd.use, 0, &call->fd.deadline_ns) != XTC_OK) {
        return XTC_OK;
    }
    step = layer_step(call);
    xtc__layer_lock(layer);
    if (layer->failure == XTC_OK && !layer->is_mute) {
        layer->failure = layer->ops->finish(layer->state, &step.io);
        rc = layer->failure != XTC_OK ? layer_fail(call) : XTC_OK;
    }
    layer->is_mute = true;
    xtc__layer_unlock(layer);
    (void)layer_send(layer, &call->fd, false);
    xtc__writers_leave(&call->fd.use);
    return rc;
}
