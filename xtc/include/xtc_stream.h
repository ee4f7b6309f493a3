/*
 * Streams: TCP and Unix connections and pipes that close themselves. <xtc_tls.h> adds TLS.
 *
 *  - A stream is a token. It belongs to the process that made it, and is closed when that ends,
 *    however it ends. One that is made outside a process has no owner, and needs a close.
 *  - Any fiber or thread may use it. Once it is closed, their calls give XTC_E_CLOSED, also those
 *    that are waiting.
 *  - Writes take turns. Reads do not: a read while another is in progress gives XTC_E_INVAL.
 *  - A timeout is for the whole call, and passing it is XTC_E_AGAIN. A read that fails has taken no
 *    bytes, so the next read has them. A stream has a buffer only while it has such unread bytes.
 *    If there is no memory for that buffer, every later read gives XTC_E_NOMEM.
 *  - A read may overwrite all of `buf`, whatever it returns. It adds no NUL.
 *  - Other errors are those of <xtc_net.h>. A peer's reset is XTC_E_IO.
 */
#ifndef XTC_STREAM_H
#define XTC_STREAM_H

#include <xtc_net.h>
#include <xtc_proc.h>
#include <xtc_select.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A token, which is never 0. */
typedef uint64_t xtc_stream_t;

/*
 * Connects as xtc_net_connect() does. A `host` that starts with '/' or "./" is the path of a Unix
 * socket, and `port` is then ignored. On failure `*out` is 0.
 */
XTC_API int xtc_stream_connect(const char *host, int port, const xtc_tcp_opts_t *opts,
                               int64_t timeout_ns, xtc_stream_t *out);

/*
 * Takes over a stream socket, a pipe or a terminal, and makes it non-blocking. The close undoes
 * that for the last two, which other programs may share. On failure the descriptor is still the
 * caller's, and `*out` is 0.
 */
XTC_API int xtc_stream_from_fd(int fd, xtc_stream_t *out);

/* Reads at least one byte and at most `cap`, which may not be 0. `*n` is 0 at the end. */
XTC_API int xtc_stream_read(xtc_stream_t stream, void *buf, size_t cap, size_t *n,
                            int64_t timeout_ns);

/* Reads `len` bytes. XTC_E_CLOSED if the stream ends first. */
XTC_API int xtc_stream_read_exact(xtc_stream_t stream, void *buf, size_t len, int64_t timeout_ns);

/*
 * Reads up to and including `delimiter`, such as "\n". XTC_E_RANGE if that is not within the next
 * `cap` bytes, and XTC_E_CLOSED if the stream ends first. After either, xtc_stream_read() still
 * gives those bytes, such as a last line with no newline.
 */
XTC_API int xtc_stream_read_until(xtc_stream_t stream, const char *delimiter, void *buf, size_t cap,
                                  size_t *n, int64_t timeout_ns);

/*
 * Writes all of it, with no other write in between. A write that fails half way ends the writing
 * side, so that the peer cannot take a later message for the rest of this one. Writes then give
 * XTC_E_CLOSED. One that fails before its first byte changes nothing.
 */
XTC_API int xtc_stream_write(xtc_stream_t stream, const void *buf, size_t len, int64_t timeout_ns);
XTC_API int xtc_stream_writev(xtc_stream_t stream, const struct iovec *iov, int n_iov,
                              int64_t timeout_ns);

/* Ends the writing side, so that the peer reads the end of the stream. It closes a pipe. */
XTC_API int xtc_stream_shutdown(xtc_stream_t stream);

/*
 * Makes `new_owner` the stream's owner, or with XTC_PID_NONE leaves it without one. XTC_E_INVAL if
 * that process has ended, and the stream then keeps its owner.
 */
XTC_API int xtc_stream_give(xtc_stream_t stream, xtc_pid_t new_owner);

/*
 * Closes the stream. What was written is still delivered. It may have to wait only
 * in the owner of a server's connection (<xtc_serve.h>), or with TLS. XTC_E_CLOSED the second time.
 */
XTC_API int xtc_stream_close(xtc_stream_t stream);

/*
 * Returns the descriptor, or an error. It is for calls such as xtc_net_peer_addr() and
 * setsockopt(). Reading it bypasses the stream's buffer, and it stays the stream's to close.
 */
XTC_API int xtc_stream_fd(xtc_stream_t stream);

/*
 * A case of xtc_select() that is ready when a read or a write can make progress, for
 * XTC_IO_READABLE, XTC_IO_WRITABLE or either. It moves no byte. After a read has timed out on half
 * a message, the stream is readable only once more has come. A closed stream is ready, with the
 * result XTC_E_CLOSED, and the token 0 never is.
 */
XTC_API xtc_case_t xtc_case_stream(xtc_stream_t stream, uint32_t interest);

#ifdef __cplusplus
}
#endif

#endif
