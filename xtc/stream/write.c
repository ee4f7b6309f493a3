/* Writing to a stream, and ending its writing side. */
#include "xtc/io/writers.h"
#include "xtc/stream/pipe.h"

/* Makes later writes fail, and lets the peer read the end. Returns 0 or a negative errno. */
static int write_end(struct xtc__stream *stream, xtc_stream_t token, const struct xtc__fd_use *use,
                     bool is_socket) {
    int result = 0;

    if (!xtc__stream_relock(stream, token)) {
        return 0;
    }
    if (!is_socket) {
        xtc__stream_close_locked(stream);
        return 0;
    }
    XTC_POKE(&stream->writable_token, 0);
    xtc__stream_unlock(stream);
    if (xtc__fd_use_pin(use)) {
        result = use->sys->shutdown(use->fd, SHUT_WR);
        xtc__fd_use_unpin(use);
    }
    return result;
}

static int write_stream(const char *name, xtc_stream_t token, const struct iovec *iov, int n_iov,
                        int64_t timeout_ns) {
    struct xtc__stream_call call;
    size_t n = 0;
    int rc = xtc__transfer_check(name, iov, n_iov);

    if (rc != XTC_OK || (rc = xtc__stream_call_begin(&call, name, token, timeout_ns)) != XTC_OK) {
        return rc;
    }
    call.stream->has_written = true;
    xtc__stream_unlock(call.stream);
    rc = xtc__writers_enter(&call.fd.use, timeout_ns, &call.fd.deadline_ns);
    if (rc == XTC_OK && XTC_UNLIKELY(XTC_PEEK(&call.stream->writable_token) != token)) {
        rc = xtc__fail(XTC_E_CLOSED, name,
                       "the stream was closed or shut down, or a write was cut off half way");
    } else if (rc == XTC_OK) {
        rc = XTC_LIKELY(call.is_socket) ? xtc__transfer_send_all(&call.fd, iov, n_iov, &n)
                                        : xtc__pipe_write(&call, iov, n_iov, &n);
    }
    /* After XTC_E_IO the peer has gone, and later writes fail in the same way. */
    if (XTC_UNLIKELY(rc != XTC_OK) && rc != XTC_E_IO && n != 0) {
        (void)write_end(call.stream, token, &call.fd.use, call.is_socket);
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
    struct xtc__fd_use use;
    bool is_socket, is_done;
    int result;

    if (open == NULL) {
        return xtc__stream_fail_closed(__func__, stream);
    }
    use = xtc__stream_use(open, __func__);
    is_socket = open->is_socket;
    is_done = XTC_PEEK(&open->writable_token) == 0;
    xtc__stream_unlock(open);
    result = is_done ? 0 : write_end(open, stream, &use, is_socket);
    return result < 0 ? xtc__fd_fail(&use, "shutdown", -result) : XTC_OK;
}
