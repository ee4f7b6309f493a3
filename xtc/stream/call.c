/* What the calls that may wait on a stream have in common. */
#include <pthread.h>

#include "xtc/stream/layer.h"

static inline void call_attach(struct xtc__stream_call *call, const char *name,
                               struct xtc__stream *stream) {
    call->fd.use = xtc__stream_use(stream, name);
    call->stream = stream;
    call->token = stream->live_token;
    call->layer = xtc__layer_ref(stream->layer);
    call->others[0] = stream->others[0];
    call->others[1] = stream->others[1];
    call->is_socket = stream->is_socket;
    if (XTC_UNLIKELY(xtc__current_fiber() == NULL)) {
        (void)pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call->cancel_state);
    }
}

int xtc__stream_call_begin(struct xtc__stream_call *call, const char *name, xtc_stream_t token,
                           int64_t timeout_ns) {
    int rc = xtc__fd_call_prepare(&call->fd, name, timeout_ns);
    struct xtc__stream *stream = rc == XTC_OK ? xtc__stream_lock(token) : NULL;

    if (XTC_UNLIKELY(stream == NULL)) {
        return rc != XTC_OK ? rc : xtc__stream_fail_closed(name, token);
    }
    call_attach(call, name, stream);
    return XTC_OK;
}

void xtc__stream_call_enter(struct xtc__stream_call *call, const char *name,
                            struct xtc__stream *stream, int64_t timeout_ns) {
    bool can_wait = xtc__current_fiber() != NULL || XTC_THREAD(loop) == NULL;

    call->fd = (struct xtc__fd_call){
        .timeout_ns = can_wait ? timeout_ns : 0, .deadline_ns = -1, .received = -EAGAIN};
    call_attach(call, name, stream);
}

void xtc__stream_call_leave(const struct xtc__stream_call *call) {
    xtc__layer_unref(call->layer);
    if (XTC_UNLIKELY(xtc__current_fiber() == NULL)) {
        (void)pthread_setcancelstate(call->cancel_state, NULL);
    }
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
    xtc__stream_call_leave(call);
    return XTC_LIKELY(rc == XTC_OK)
               ? rc
               : xtc__fd_call_end(&call->fd,
                                  xtc__stream_explain(call->fd.use.call, call->token, rc));
}
