/*
 * TCP, UDP and Unix sockets. They are ordinary descriptors, non-blocking and close-on-exec.
 *
 *  - xtc_net_close() also fails the calls that are waiting on a socket; close() does for one that
 *    nobody is using. The calls also take sockets made elsewhere, for a system call at each wait.
 *  - A call with a timeout parks a fiber or blocks a plain thread, whatever mail arrives. The
 *    timeout is for the whole call, and passing it is XTC_E_AGAIN.
 *  - When the system refuses, the result is XTC_E_IO, with the reason in xtc_last_errno() and the
 *    call and address in xtc_last_error(). A limit on descriptors is XTC_E_RESOURCE, a descriptor
 *    that is not an open socket XTC_E_INVAL, and an unknown host XTC_E_NOTFOUND.
 *  - No call raises SIGPIPE or fails with EINTR. After a failure, an output descriptor is -1.
 *  - Any number of callers on any threads may wait on one socket. A connection or a datagram wakes
 *    few of those that are fibers. Writes to a stream take turns, so each arrives in one piece.
 *  - A read that is killed may still return bytes, and the kill then lands at the next wait.
 *    To hand a stream on after a kill, unwind and keep them, or use xtc_net_wait() and then a
 *    timeout of 0.
 *  - A socket does not belong to a process. One that does, and closes itself, is in <xtc_stream.h>.
 */
#ifndef XTC_NET_H
#define XTC_NET_H

#include <sys/uio.h>
#include <xtc_io.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum xtc_net_family {
    XTC_NET_INET = 0,
    XTC_NET_INET6 = 1,
    XTC_NET_UNIX = 2 /* the host is a path, and the port is ignored */
} xtc_net_family_t;

/* An option is on above 0, at its default at 0, and off at this. */
#define XTC_TCP_OFF (-1)

typedef struct xtc_tcp_opts {
    int nodelay;   /* on by default */
    int reuseaddr; /* on by default, for a listener */
    int reuseport; /* off by default, as are the next two */
    int keepalive;
    int v6only;  /* while off, a socket bound to "::" also takes IPv4 */
    int backlog; /* 0 is the most that the system allows */
    uint64_t reserved[6];
} xtc_tcp_opts_t;

/* clang-format off */
#define XTC_TCP_OPTS_DEFAULT {1, 1, 0, 0, 0, 0, {0}}
/* clang-format on */

/* An address and its port. `storage` is a struct sockaddr of `len` bytes. */
typedef struct xtc_net_addr {
    uint64_t storage[16];
    uint32_t len;
    uint32_t reserved[3];
} xtc_net_addr_t;

/* ---- Making sockets ---- */

/*
 * Listens on `host`, or on every address if that is NULL. Port 0 picks a free one. The sockets that
 * it accepts have its options. A `host` that is a name and not a number is resolved first, which
 * waits; here and in xtc_net_dial() and xtc_net_udp_open(), its first address is used.
 */
XTC_API int xtc_net_listen(xtc_net_family_t family, const char *host, int port,
                           const xtc_tcp_opts_t *opts, int *fd);

/*
 * Starts to connect, and returns. The first read or write waits for the outcome, unless it is a
 * failure that is known at once. Neither this call nor the next ever connects a socket to itself.
 */
XTC_API int xtc_net_dial(xtc_net_family_t family, const char *host, int port,
                         const xtc_tcp_opts_t *opts, int *fd);

/*
 * Connects over TCP to a name or a number of either family. A name's addresses are tried with the
 * families taking turns (RFC 8305). The next attempt starts when one fails, or alongside the others
 * after 250 ms, or as soon as 10 ms if the timeout would otherwise leave an address untried. The
 * first to connect wins. If all fail, the reason is that of the last to do so.
 */
XTC_API int xtc_net_connect(const char *host, int port, const xtc_tcp_opts_t *opts,
                            int64_t timeout_ns, int *fd);

/*
 * A socket file at `path` on which nobody listens is replaced, and any other file is an error. The
 * file stays after the close. XTC_E_RANGE if the path is too long for the system, at about 100
 * bytes.
 */
XTC_API int xtc_net_unix_listen(const char *path, int *fd);

/* XTC_E_NOTFOUND if there is no such file, XTC_E_AGAIN if the listener's backlog is full. */
XTC_API int xtc_net_unix_dial(const char *path, int *fd);

/* Takes a connection. XTC_E_AGAIN if there is none. It never lets another fiber run. */
XTC_API int xtc_net_accept(int listener, int *fd);

/*
 * Waits for one. At the limit on descriptors it keeps trying, at least ten times a
 * second, while connections wait in the backlog; a timeout is then XTC_E_RESOURCE. That is
 * reported, at most once in ten seconds.
 */
XTC_API int xtc_net_accept_wait(int listener, int *fd, int64_t timeout_ns);

/* A UDP socket, bound as by xtc_net_listen(). `reuseaddr` is off by default here. */
XTC_API int xtc_net_udp_open(xtc_net_family_t family, const char *host, int port,
                             const xtc_tcp_opts_t *opts, int *fd);

XTC_API int xtc_net_setnonblock(int fd);

/* Ends a stream's `directions`: XTC_IO_READABLE, XTC_IO_WRITABLE or both. XTC_E_INVAL for UDP. */
XTC_API int xtc_net_shutdown(int fd, uint32_t directions);

/*
 * Closes any descriptor, and ignores a negative one. Calls that are waiting on it fail with
 * XTC_E_IO and the errno EBADF, and touch no later owner of its number. The socket itself may stay
 * open until waiters on other threads have had their turn, and a file until the calls of
 * <xtc_aio.h> that are in progress on it have finished.
 */
XTC_API void xtc_net_close(int fd);

/* ---- Moving bytes ---- */

/*
 * Reads at least one byte and at most `cap`, which may not be 0. `*n` is 0 at the end of the
 * stream. A read that fails because its descriptor was closed may have taken bytes first, and `*n`
 * then counts them, for whoever goes on through a duplicate.
 */
XTC_API int xtc_net_read(int fd, void *buf, size_t cap, size_t *n, int64_t timeout_ns);
XTC_API int xtc_net_readv(int fd, const struct iovec *iov, int n_iov, size_t *n,
                          int64_t timeout_ns);

/*
 * Writes all of it. `*n`, which may be NULL, says how far it got, also after a failure. A kill that
 * ends the caller half way also ends the stream's writing side, so that later writes fail.
 */
XTC_API int xtc_net_write(int fd, const void *buf, size_t len, size_t *n, int64_t timeout_ns);
XTC_API int xtc_net_writev(int fd, const struct iovec *iov, int n_iov, size_t *n,
                           int64_t timeout_ns);

/* Sends one datagram. `to` may be NULL on a connected socket. XTC_E_RANGE if it is too long. */
XTC_API int xtc_net_udp_send(int fd, const void *buf, size_t len, const xtc_net_addr_t *to,
                             int64_t timeout_ns);

/*
 * Takes one datagram, which may be empty. `from` may be NULL. XTC_E_RANGE if it was cut to `cap`
 * bytes; `*n` and `*from` are then set too.
 */
XTC_API int xtc_net_udp_recv(int fd, void *buf, size_t cap, size_t *n, xtc_net_addr_t *from,
                             int64_t timeout_ns);

/*
 * Waits until any pollable descriptor is ready for `interest`, and reads nothing. So an idle
 * connection needs no buffer, and a library that makes its own calls can be driven. `revents` may
 * be NULL.
 */
XTC_API int xtc_net_wait(int fd, uint32_t interest, int64_t timeout_ns, uint32_t *revents);

/* ---- Addresses ---- */

/*
 * Finds up to `cap` addresses of `host`, the preferred first. A name is looked up on the blocking
 * pool; a timeout or a kill leaves that to finish alone.
 *
 * Here and wherever a name is resolved, XTC_E_NOTFOUND means that it has no address. A shortage of
 * descriptors or memory is XTC_E_RESOURCE or XTC_E_NOMEM, and a name server that fails or does not
 * answer is XTC_E_IO.
 */
XTC_API int xtc_net_resolve(const char *host, int port, xtc_net_addr_t *out, size_t cap, size_t *n,
                            int64_t timeout_ns);

XTC_API int xtc_net_local_addr(int fd, xtc_net_addr_t *out);
XTC_API int xtc_net_peer_addr(int fd, xtc_net_addr_t *out);

/* XTC_E_INVAL for a Unix socket or address. */
XTC_API int xtc_net_local_port(int fd, int *port);
XTC_API int xtc_net_addr_port(const xtc_net_addr_t *addr, int *port);

/* Room for any address as text, with its NUL. */
#define XTC_NET_ADDR_TEXT_MAX 128

/*
 * Writes "127.0.0.1:6379", "[::1]:6379", a path, or "unnamed" for a Unix client. XTC_E_RANGE if it
 * was cut to fit.
 */
XTC_API int xtc_net_addr_format(const xtc_net_addr_t *addr, char *buf, size_t cap);

#ifdef __cplusplus
}
#endif

#endif
