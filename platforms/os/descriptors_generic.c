/* The calls of descriptors.h for systems other than Linux. */
#include "platforms/os/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "platforms/os/cancel.h"

enum { DESCRIPTOR_NS_PER_MS = 1000000 };

/*
 * Makes a new descriptor close-on-exec and non-blocking, and moves it above stderr. Returns -1 if
 * `made` is -1 or on failure. If another thread calls exec just before this, the descriptor leaks.
 */
static int descriptor_prepare(int made) {
    int fd = xtc__os_above_stdio(made);
    int flags = fd >= 0 ? fcntl(fd, F_GETFL) : -1;
    int errnum;

    if (fd < 0 || (flags >= 0 && fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 &&
                   fcntl(fd, F_SETFL, flags | O_NONBLOCK) == 0)) {
        return fd;
    }
    errnum = errno;
    (void)close(fd);
    errno = errnum;
    return -1;
}

int xtc__os_socket(int domain, int type) {
    xtc__os_reserve_stdio();
    return descriptor_prepare(socket(domain, type, 0));
}

int xtc__os_accept(int listener) {
    xtc__os_reserve_stdio();
    return descriptor_prepare(accept(listener, NULL, NULL));
}

#if defined(__APPLE__) || defined(__FreeBSD__)

/*
 * Every TCP state after CLOSED and LISTEN counts, because the connect may have finished since the
 * call that failed.
 */
bool xtc__os_was_connecting(int fd) {
#ifdef __APPLE__
    const int option = TCP_CONNECTION_INFO;
    struct tcp_connection_info info;
#else
    const int option = TCP_INFO;
    struct tcp_info info;
#endif
    enum { TCP_STATE_LISTEN = 1 };
    socklen_t bytes = sizeof info;

    return getsockopt(fd, IPPROTO_TCP, option, &info, &bytes) == 0 &&
           info.tcpi_state > TCP_STATE_LISTEN;
}

#else

/* Returns the value of an option of level SOL_SOCKET, or -1. */
static int descriptor_option(int fd, int name) {
    int value = 0;
    socklen_t bytes = sizeof value;

    return getsockopt(fd, SOL_SOCKET, name, &value, &bytes) == 0 ? value : -1;
}

/*
 * illumos does not tell a socket's state. It gives ENOTCONN only until a connect has ended, well or
 * badly, so what remains is to rule out a listener and a socket that has not begun one. A TCP
 * socket has a port once it has begun; a Unix socket shows no sign, and is assumed to have.
 */
bool xtc__os_was_connecting(int fd) {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } own = {.v6 = {0}};
    socklen_t bytes = sizeof own;

    if (descriptor_option(fd, SO_TYPE) != SOCK_STREAM ||
        descriptor_option(fd, SO_ACCEPTCONN) != 0 || getsockname(fd, &own.any, &bytes) != 0) {
        return false;
    }
    return own.any.sa_family == AF_INET    ? own.v4.sin_port != 0
           : own.any.sa_family == AF_INET6 ? own.v6.sin6_port != 0
                                           : true;
}

#endif

int xtc__os_sync(int fd, bool data_only) {
#ifdef F_FULLFSYNC
    /*
     * macOS's fsync() leaves data in the drive's cache. F_FULLFSYNC flushes that too, but not every
     * file system supports it.
     */
    (void)data_only;
    if (fcntl(fd, F_FULLFSYNC) == 0) {
        return 0;
    }
    return errno == ENOTSUP || errno == ENOTTY || errno == EINVAL ? fsync(fd) : -1;
#else
    return data_only ? fdatasync(fd) : fsync(fd);
#endif
}

/*
 * The timeout is rounded up to milliseconds. Rounding down would end the wait early, and the caller
 * would then spin for the remainder.
 */
int xtc__os_poll(struct pollfd *fds, size_t count, int64_t timeout_ns) {
    int64_t ms = timeout_ns <= 0 ? -(timeout_ns < 0) : (timeout_ns - 1) / DESCRIPTOR_NS_PER_MS + 1;
    int result = poll(fds, (nfds_t)count, ms < INT_MAX ? (int)ms : INT_MAX);

    return result < 0 ? -errno : result;
}

int xtc__doorbell_open(struct xtc__doorbell *doorbell) {
    int ends[2];
    int errnum;

    xtc__os_reserve_stdio();
    if (pipe(ends) != 0) {
        return errno;
    }
    doorbell->in = descriptor_prepare(ends[0]);
    doorbell->out = descriptor_prepare(ends[1]);
    if (doorbell->in >= 0 && doorbell->out >= 0) {
        return 0;
    }
    errnum = errno;
    xtc__doorbell_close(doorbell);
    return errnum;
}

/* EAGAIN is ignored, since a full pipe is already readable. */
void xtc__doorbell_signal(const struct xtc__doorbell *doorbell) {
    XTC_HOLD_OFF_CANCEL;
    int saved_errno = errno;

    while (write(doorbell->out, "", 1) < 0 && errno == EINTR) {
    }
    errno = saved_errno;
}

void xtc__doorbell_clear(const struct xtc__doorbell *doorbell) {
    char bytes[256];

    while (read(doorbell->in, bytes, sizeof bytes) == (ssize_t)sizeof bytes) {
    }
}

void xtc__doorbell_close(const struct xtc__doorbell *doorbell) {
    XTC_HOLD_OFF_CANCEL;
    (void)close(doorbell->in);
    (void)close(doorbell->out);
}
