/* A stream as a case of a select. */
#include "xtc/stream/layer.h"

/* Whether a read would return without more input. The caller holds the stream's lock. */
static bool watch_has_unread(const struct xtc__stream *stream) {
    return stream->has_lost_bytes || (stream->unread.data != NULL && !stream->is_starved);
}

int xtc__stream_watch(const char *call, xtc_stream_t token, struct xtc__watch *watch) {
    struct xtc__stream *stream = xtc__stream_lock(token);

    if (stream == NULL) {
        return xtc__stream_fail_closed(call, token);
    }
    watch->use = xtc__stream_use(stream, call);
    if ((watch->interest & XTC_IO_READABLE) != 0) {
        stream->last_reader = xtc__stream_caller();
        watch->has_layer = stream->layer != NULL;
        watch->has_unread = watch_has_unread(stream) ||
                            (stream->reader == XTC__READER_ABSORBING && !watch->has_layer);
    }
    xtc__stream_unlock(stream);
    return XTC_OK;
}

/*
 * Decodes what has arrived into the unread bytes. Returns whether a read would now return, be it
 * with bytes, the end or an error. Call it with the stream's lock, which it releases.
 */
static bool watch_absorb(struct xtc__stream *stream, struct xtc__watch *watch) {
    struct xtc__unread unread = stream->unread;
    struct xtc__stream_call call;
    size_t n = 0;
    int rc;

    xtc__stream_call_enter(&call, watch->use.call, stream, 0);
    stream->reader = XTC__READER_ABSORBING;
    stream->unread.data = NULL;
    xtc__stream_unlock(stream);
    if ((rc = xtc__unread_make_room(watch->use.call, &unread)) == XTC_OK) {
        rc = xtc__layer_read(&call, xtc__unread_room(&unread), &n);
        unread.end += n;
    }
    watch->wakes_on = watch->interest | (call.layer->owes_output ? XTC_IO_WRITABLE : 0);
    if (unread.start == unread.end) {
        xtc_free(unread.data);
        unread = (struct xtc__unread){0};
    }
    if (xtc__stream_relock(stream, call.token)) {
        stream->reader = XTC__READER_NONE;
        stream->unread = unread;
        stream->is_starved &= n == 0;
        xtc__stream_unlock(stream);
    } else {
        xtc_free(unread.data);
    }
    xtc__stream_call_leave(&call);
    return rc != XTC_E_AGAIN && rc != XTC_E_ABORTED;
}

int xtc__stream_poll_layer(xtc_stream_t token, struct xtc__watch *watch, uint32_t *ready) {
    struct xtc__stream *stream = xtc__stream_lock(token);

    if (stream == NULL || !xtc__stream_await_absorber(stream, token)) {
        return xtc__stream_fail_closed(watch->use.call, token);
    }
    if (stream->reader == XTC__READER_NONE && !watch_has_unread(stream)) {
        *ready = watch_absorb(stream, watch) ? XTC_IO_READABLE : 0;
    } else {
        *ready = stream->reader == XTC__READER_NONE ? XTC_IO_READABLE : 0;
        xtc__stream_unlock(stream);
    }
    if (xtc__fd_was_closed(&watch->use)) {
        return xtc__stream_fail_closed(watch->use.call, token);
    }
    return *ready == 0 && (watch->interest & XTC_IO_WRITABLE) != 0
               ? xtc__fd_poll_now(&watch->use, XTC_IO_WRITABLE, ready)
               : XTC_OK;
}
