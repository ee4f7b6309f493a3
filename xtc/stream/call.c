/* What the calls that may wait on a stream have in common. */
#include <pthread.h>

#include "xtc/stream/stream.h"

int xtc__stream_call_begin(struct xtc__stream_call *call, const char *name, xtc_stream_t token,
                           int64_t timeout_ns) {
    int rc = xtc__fd_call_prepare(&call->fd, name, timeout_ns);
    struct xtc__stream *stream = rc == XTC_OK ? xtc__stream_lock(token) : NULL;

    if (XTC_UNLIKELY(stream == NULL)) {
        return rc != XTC_OK ? rc : xtc__stream_fail_closed(name, token);
    }
    call->fd.use = xtc__stream_use(stream, name);
    call->stream = stream;
    call->token = token;
    call->others[0] = stream->others[0];
    call->others[1] = stream->others[1];
    call->is_socket = stream->is_socket;
    if (XTC_UNLIKELY(xtc__current_fiber() == NULL)) {
        (void)pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call->cancel_state);
    }
    return XTC_OK;
}

int xtc__stream_explain(const char *call, xtc_stream_t token, int rc) {
    struct xtc__stream *stream;

    if (rc != XTC_E_IO) {
        return rc;
    }
    if ((stream = xtc__stream_lock(token)) == NULL) {
        return xtc__stream_fail_closed(call, token);
    }
    xtc__stream_unlock(stream);
    return rc;
}

int xtc__stream_call_end(const struct xtc__stream_call *call, int rc) {
    if (XTC_UNLIKELY(xtc__current_fiber() == NULL)) {
        (void)pthread_setcancelstate(call->cancel_state, NULL);
    }
    return XTC_LIKELY(rc == XTC_OK)
               ? rc
               : xtc__fd_call_end(&call->fd,
                                  xtc__stream_explain(call->fd.use.call, call->token, rc));
}

int xtc__stream_watch(const char *call, xtc_stream_t token, uint32_t interest,
                      struct xtc__fd_use *use, bool *is_ready) {
    struct xtc__stream *stream = xtc__stream_lock(token);

    if (stream == NULL) {
        return xtc__stream_fail_closed(call, token);
    }
    *use = xtc__stream_use(stream, call);
    *is_ready = false;
    if ((interest & XTC_IO_READABLE) != 0) {
        stream->last_reader = xtc__stream_caller();
        *is_ready = stream->reader == XTC__READER_ABSORBING || stream->has_lost_bytes ||
                    (stream->unread.data != NULL && !stream->is_starved);
    }
    xtc__stream_unlock(stream);
    return XTC_OK;
}
