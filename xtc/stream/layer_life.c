/* Putting a layer on a stream, and freeing it. */
#include "xtc/io/writers.h"
#include "xtc/mem/block.h"
#include "xtc/stream/layer.h"

void xtc__layer_free(struct xtc__layer *layer) {
    layer->ops->destroy(layer->state);
    xtc_free(layer->input.data);
    xtc_free(layer->output.data);
    xtc_free(layer);
}

/* Gives the stream its layer, and makes the caller its reader. The caller is the writer. */
static int layer_install(struct xtc__stream_call *call, struct xtc__layer *layer) {
    struct xtc__stream *stream = call->stream;
    const char *refusal;

    if (!xtc__stream_relock(stream, call->token)) {
        return xtc__stream_fail_closed(call->fd.use.call, call->token);
    }
    refusal = !stream->is_socket                   ? "the stream is not a socket"
              : stream->layer != NULL              ? "the stream has a layer, such as TLS, already"
              : stream->reader != XTC__READER_NONE ? "a read of the stream is in progress"
                                                   : NULL;
    if (refusal == NULL) {
        /* Or an attacker could slip plain text in behind a STARTTLS command. */
        layer->input = stream->unread;
        stream->unread = (struct xtc__unread){0};
        stream->is_starved = false;
        stream->reader = XTC__READER_CALL;
        stream->has_written = stream->lingers; /* a server's alert must reach the client */
        call->layer = xtc__layer_ref(layer);
        XTC_POKE(&stream->layer, xtc__layer_ref(layer));
    }
    xtc__stream_unlock(stream);
    return refusal == NULL ? XTC_OK : xtc__fail(XTC_E_INVAL, call->fd.use.call, refusal);
}

static int layer_start(struct xtc__stream_call *call, struct xtc__layer *layer) {
    int rc = xtc__writers_enter(&call->fd.use, call->fd.timeout_ns, &call->fd.deadline_ns);

    if (rc == XTC_OK && (rc = layer_install(call, layer)) == XTC_OK) {
        xtc__writers_will_wait(&call->fd.use);
        rc = xtc__layer_handshake(call);
        if (xtc__stream_relock(call->stream, call->token)) {
            call->stream->reader = XTC__READER_NONE;
            xtc__stream_unlock(call->stream);
        }
    }
    return rc;
}

int xtc_layer_start(const char *call, xtc_stream_t stream, const xtc_layer_ops_t *ops, void *state,
                    int64_t timeout_ns) {
    struct xtc__layer *layer = xtc__alloc(call, sizeof *layer);
    struct xtc__stream *open = xtc__stream_lock(stream);
    struct xtc__stream_call start;
    int rc = XTC_E_NOMEM;

    if (open == NULL) {
        xtc_free(layer);
        ops->destroy(state);
        return xtc__stream_fail_closed(call, stream);
    }
    xtc__stream_call_enter(&start, call, open, timeout_ns);
    xtc__stream_unlock(open);
    if (layer != NULL) {
        *layer = (struct xtc__layer){.ops = ops, .state = state, .n_refs = 1};
        rc = XTC_RESERVED_IS_ZEROED(ops) ? layer_start(&start, layer) : xtc__fail_reserved(call);
        xtc__layer_unref(layer);
    } else {
        ops->destroy(state);
    }
    if (rc != XTC_OK) {
        (void)xtc__stream_end_writing(&start); /* nothing may go out in the clear */
    }
    xtc__writers_leave(&start.fd.use);
    rc = xtc__stream_call_end(&start, rc);
    return rc == XTC_E_AGAIN ? xtc__fail(rc, call, "the handshake timed out") : rc;
}

int xtc_layer_visit(const char *call, xtc_stream_t stream, const xtc_layer_ops_t *ops,
                    void (*fn)(void *state, void *arg), void *arg) {
    struct xtc__stream *open = xtc__stream_lock(stream);
    struct xtc__layer *layer;
    bool is_found = false;

    if (open == NULL) {
        return xtc__stream_fail_closed(call, stream);
    }
    layer = xtc__layer_ref(open->layer);
    xtc__stream_unlock(open);
    if (layer != NULL) {
        xtc__layer_lock(layer);
        is_found = layer->ops == ops && layer->is_established;
        if (is_found) {
            fn(layer->state, arg);
        }
        xtc__layer_unlock(layer);
        xtc__layer_unref(layer);
    }
    return is_found ? XTC_OK : xtc__fail(XTC_E_NOTFOUND, call, "the stream has had no handshake");
}
