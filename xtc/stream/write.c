/* Writing to a stream, and ending its writing side. */
#include "xtc/io/writers.h"
#include "xtc/stream/layer.h"
#include "xtc/stream/pipe.h"

int xtc__stream_end_writing(const struct xtc__stream_call *call) {
    const struct xtc__fd_use *use = &call->fd.use;
    int result = 0;

    if (!xtc__stream_relock(call->stream, call->token)) {
        return 0;
    }
    if (!call->is_socket) {
        xtc__stream_close_locked(call->stream);
        return 0;
    }
    XTC_POKE(&call->stream->writable_token, 0);
    xtc__stream_unlock(call->stream);
    if (xtc__fd_use_pin(use)) {
        result = use->sys->shutdown(use->fd, SHUT_WR);
        xtc__fd_use_unpin(use);
    }
    return result;
}

/* Writes through a layer, which may have been started while the caller waited for its turn. */
XTC_NOINLINE static int write_through_layer(struct xtc__stream_call *call, const struct iovec *iov,
                                            int n_iov, size_t *n) {
    if (call->layer == NULL) {
        if (!xtc__stream_relock(call->stream, call->token)) {
            return xtc__stream_fail_closed(call->fd.use.call, call->token);
        }
        call->layer = xtc__layer_ref(call->stream->layer);
        call->stream->has_written = true;
        xtc__stream_unlock(call->stream);
    }
    return xtc__layer_write(call, iov, n_iov, n);
}

static int write_stream(const char *name, xtc_stream_t token, const struct iovec *iov, int n_iov,
                        int64_t timeout_ns) {
    struct xtc__stream_call call;
    size_t n = 0;
    bool has_layer;
    int rc = xtc__transfer_check(name, iov, n_iov);

    if (rc != XTC_OK || (rc = xtc__stream_call_begin(&call, name, token, timeout_ns)) != XTC_OK) {
        return rc;
    }
    call.stream->has_written = true;
    xtc__stream_unlock(call.stream);
    rc = xtc__writers_enter(&call.fd.use, timeout_ns, &call.fd.deadline_ns);
    /* This comes before the token's check, since the slot's next stream starts with no layer. */
    has_layer = XTC_LOAD(&call.stream->layer, ACQUIRE) != NULL;
    if (rc == XTC_OK && XTC_UNLIKELY(XTC_PEEK(&call.stream->writable_token) != token)) {
        rc = xtc__fail(XTC_E_CLOSED, name,
                       "the stream was closed or shut down, or a write was cut off half way");
    } else if (rc == XTC_OK && XTC_UNLIKELY(has_layer)) {
        rc = write_through_layer(&call, iov, n_iov, &n);
    } else if (rc == XTC_OK) {
        rc = XTC_LIKELY(call.is_socket) ? xtc__transfer_send_all(&call.fd, iov, n_iov, &n)
                                        : xtc__pipe_write(&call, iov, n_iov, &n);
    }
    /* After XTC_E_IO the peer has gone, and later writes fail in the same way. */
    if (XTC_UNLIKELY(rc != XTC_OK) && rc != XTC_E_IO && n != 0) {
        (void)xtc__stream_end_writing(&call);
    }
    xtc__writers_leave(&call.fd.use);
    return xtc__stream_call_end(&call, rc);
}

int xtc_stream_write(xtc_stream_t stream, const void *buf, size_t len, int64_t timeout_ns) {
    return write_stream(__func__, stream, &(struct iovec){(void *)(uintptr_t)buf, len}, 1,
                        timeout_ns);
}

int xtc_stream_writev(xtc_stream_t stream, const struct iovec *iov, int n_iov, int64_t timeout_ns) {
    return write_stream(__func__, stream, iov, n_iov, timeout_ns);
}

int xtc_stream_shutdown(xtc_stream_t stream) {
    struct xtc__stream *open = xtc__stream_lock(stream);
    struct xtc__stream_call call;
    bool is_done;
    int result = 0, rc = XTC_OK;

    if (open == NULL) {
        return xtc__stream_fail_closed(__func__, stream);
    }
    xtc__stream_call_enter(&call, __func__, open, XTC__LAYER_FINISH_NS);
    is_done = XTC_PEEK(&open->writable_token) == 0;
    xtc__stream_unlock(open);
    if (!is_done) {
        rc = xtc__layer_finish(&call);
        result = xtc__stream_end_writing(&call);
    }
    xtc__stream_call_leave(&call);
    return result < 0 ? xtc__fd_fail(&call.fd.use, "shutdown", -result) : rc;
}
