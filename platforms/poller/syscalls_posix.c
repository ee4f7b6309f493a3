/* The real system calls behind struct xtc__syscalls. */
#include "platforms/poller/syscalls.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "platforms/os/cancel.h"
#include "platforms/os/interrupt.h"

static ssize_t sys_result(ssize_t result) {
    return result < 0 ? -errno : result;
}

static int sys_socket(int domain, int type) {
    return (int)sys_result(xtc__os_socket(domain, type));
}

static int sys_bind(int fd, const struct xtc__address *address) {
    return (int)sys_result(bind(fd, (const struct sockaddr *)&address->storage, address->len));
}

static int sys_listen(int fd, int backlog) {
    return (int)sys_result(listen(fd, backlog));
}

static int sys_connect(int fd, const struct xtc__address *address) {
    XTC_HOLD_OFF_CANCEL;
    return (int)sys_result(connect(fd, (const struct sockaddr *)&address->storage, address->len));
}

static int sys_accept(int fd) {
    XTC_HOLD_OFF_CANCEL;
    return (int)sys_result(xtc__os_accept(fd));
}

static ssize_t sys_stream_result(int fd, ssize_t result) {
    result = sys_result(result);
    return result == -ENOTCONN && xtc__os_was_connecting(fd) ? -EAGAIN : result;
}

static ssize_t sys_recv(int fd, void *buf, size_t cap) {
    XTC_HOLD_OFF_CANCEL;
    return sys_stream_result(fd, recv(fd, buf, cap, MSG_DONTWAIT));
}

static ssize_t sys_send(int fd, const void *buf, size_t len) {
    XTC_HOLD_OFF_CANCEL;
    return sys_stream_result(fd, send(fd, buf, len, MSG_DONTWAIT | MSG_NOSIGNAL));
}

static ssize_t sys_recvmsg(int fd, struct msghdr *message) {
    XTC_HOLD_OFF_CANCEL;
    return sys_stream_result(fd, recvmsg(fd, message, MSG_DONTWAIT));
}

static ssize_t sys_sendmsg(int fd, const struct msghdr *message) {
    XTC_HOLD_OFF_CANCEL;
    return sys_stream_result(fd, sendmsg(fd, message, MSG_DONTWAIT | MSG_NOSIGNAL));
}

static int sys_shutdown(int fd, int how) {
    return (int)sys_result(shutdown(fd, how));
}

static int sys_set_option(int fd, int level, int name, int value) {
    if (XTC_SO_REUSEPORT == XTC__SO_MISSING && name == XTC__SO_MISSING) {
        return -ENOPROTOOPT;
    }
    if (level == SOL_SOCKET && name == SO_LINGER) {
        struct linger linger = {.l_onoff = 1, .l_linger = value};

        return (int)sys_result(setsockopt(fd, level, name, &linger, sizeof linger));
    }
    return (int)sys_result(setsockopt(fd, level, name, &value, sizeof value));
}

static int sys_take_error(int fd) {
    int error = 0;
    socklen_t len = sizeof error;

    return getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &len) != 0 ? -errno : -error;
}

static int sys_get_type(int fd) {
    int type = 0;
    socklen_t len = sizeof type;

    return getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &len) != 0 ? -errno : type;
}

static int sys_get_address(int fd, bool of_peer, struct xtc__address *out) {
    struct sockaddr *address = (struct sockaddr *)&out->storage;

    *out = (struct xtc__address){.len = sizeof out->storage};
    return (int)sys_result(of_peer ? getpeername(fd, address, &out->len)
                                   : getsockname(fd, address, &out->len));
}

static int sys_set_nonblocking(int fd) {
    int flags = fcntl(fd, F_GETFL);

    if (flags < 0 || (flags & O_NONBLOCK) != 0) {
        return flags < 0 ? -errno : 0;
    }
    return (int)sys_result(fcntl(fd, F_SETFL, flags | O_NONBLOCK));
}

static int sys_wait(int fd, uint32_t interest, const struct xtc__doorbell *doorbell,
                    int64_t timeout_ns) {
    struct pollfd fds[] = {{.fd = fd, .events = xtc__poll_events(interest)},
                           {.fd = doorbell != NULL ? doorbell->in : -1, .events = POLLIN}};
    int count = xtc__os_poll(fds, doorbell != NULL ? 2 : 1, timeout_ns);

    if (count <= 0) {
        return count == -EINTR ? 0 : count;
    }
    return (fds[0].revents & POLLNVAL) != 0 ? -EBADF
                                            : (int)xtc__poll_readiness((uint16_t)fds[0].revents);
}

static int sys_poll_now(int fd, uint32_t interest) {
    XTC_HOLD_OFF_CANCEL;
    return sys_wait(fd, interest, NULL, 0);
}

static int sys_poll(int fd, uint32_t interest, const struct xtc__doorbell *doorbell,
                    int64_t timeout_ns) {
    return timeout_ns == 0 ? sys_poll_now(fd, interest)
                           : sys_wait(fd, interest, doorbell, timeout_ns);
}

/* EINTR counts as success, since the descriptor has been closed all the same. */
static int sys_close(int fd) {
    XTC_HOLD_OFF_CANCEL;
    return close(fd) == 0 || errno == EINTR ? 0 : -errno;
}

static bool sys_is_shortage(int errnum) {
    return errnum == EMFILE || errnum == ENFILE || errnum == ENOMEM || errnum == ENOBUFS;
}

/*
 * Returns an errno if getaddrinfo() failed for lack of memory or descriptors, and otherwise 0. When
 * glibc cannot open its files or a socket, it reports an unknown name and may not preserve errno.
 * So this also tests whether a socket can be created.
 */
static int sys_resolver_shortage(int status, int errnum) {
    int fd;

    if (status == EAI_MEMORY || sys_is_shortage(errnum)) {
        return status == EAI_MEMORY ? ENOMEM : errnum;
    }
    fd = sys_socket(AF_UNIX, SOCK_DGRAM);
    if (fd >= 0) {
        (void)close(fd);
    }
    return sys_is_shortage(-fd) ? -fd : 0;
}

/*
 * Translates a failure of getaddrinfo(). Returns 0 if the name has no address, and otherwise a
 * negative errno.
 */
static int sys_resolver_failure(int status, int errnum, const char **why) {
    int shortage = sys_resolver_shortage(status, errnum);

    *why = shortage != 0 ? "the lookup could not be made" : gai_strerror(status);
    if (shortage != 0) {
        return -shortage;
    }
    switch (status) {
    case EAI_AGAIN:
        return -EHOSTUNREACH;
    case EAI_FAIL:
        return -EIO;
    case EAI_SYSTEM: /* callers would take ENOENT for an unknown host, EAGAIN for a timeout */
        return errnum == 0 || errnum == ENOENT || errnum == EAGAIN ? -EIO : -errnum;
    default:
        return 0;
    }
}

static int sys_resolve(const char *host, int domain, struct xtc__address *out, int cap,
                       const char **why) {
    XTC_HOLD_OFF_CANCEL;
    struct addrinfo hints = {.ai_family = domain, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    int count = 0;
    int status;

    xtc__os_reserve_stdio();
    errno = 0;
    status = getaddrinfo(host, NULL, &hints, &found);
    if (status != 0) {
        return sys_resolver_failure(status, errno, why);
    }
    for (const struct addrinfo *each = found; each != NULL && count < cap; each = each->ai_next) {
        out[count] = (struct xtc__address){.len = each->ai_addrlen};
        memcpy(&out[count++].storage, each->ai_addr, each->ai_addrlen);
    }
    freeaddrinfo(found);
    return count;
}

/*
 * The most that Linux transfers in one call. It is applied on other systems too, which would
 * otherwise fail or return a count that does not fit in an int.
 */
enum { SYS_TRANSFER_MAX = 0x7ffff000 };

static bool sys_vector_fits(const struct iovec *iov, uint32_t count) {
#ifdef __linux__
    (void)iov, (void)count;
#else
    size_t left = SYS_TRANSFER_MAX;

    for (uint32_t i = 0; i < count; left -= iov[i++].iov_len) {
        if (iov[i].iov_len > left) {
            errno = EINVAL;
            return false;
        }
    }
#endif
    return true;
}

static ssize_t sys_transfer_once(const struct xtc__io_request *request) {
    size_t len = request->len < SYS_TRANSFER_MAX ? request->len : SYS_TRANSFER_MAX;

    switch (request->op) {
    case XTC__OP_PREAD:
        return pread(request->fd, request->buf, len, request->offset);
    case XTC__OP_PWRITE:
        return pwrite(request->fd, request->buf, len, request->offset);
    case XTC__OP_PREADV:
        return sys_vector_fits(request->buf, request->len)
                   ? preadv(request->fd, request->buf, (int)len, request->offset)
                   : -1;
    case XTC__OP_PWRITEV:
        return sys_vector_fits(request->buf, request->len)
                   ? pwritev(request->fd, request->buf, (int)len, request->offset)
                   : -1;
    default:
        return xtc__os_sync(request->fd, request->op == XTC__OP_FDATASYNC);
    }
}

/*
 * Growing a file past RLIMIT_FSIZE raises SIGXFSZ, which by default ends the program. So a call
 * that may grow one blocks that signal first, and passes its result through here.
 */
static int sys_end_growth(bool was_blocked, int result) {
    if (result == -EFBIG) {
        xtc__os_drop_write_signals();
    }
    if (!was_blocked) {
        (void)xtc__interrupt_block(SIGXFSZ, false);
    }
    return result;
}

static int sys_transfer(const struct xtc__io_request *request) {
    bool is_write = request->op == XTC__OP_PWRITE || request->op == XTC__OP_PWRITEV;
    bool was_blocked = is_write && xtc__interrupt_block(SIGXFSZ, true);
    int result;

    do {
        result = (int)sys_result(sys_transfer_once(request));
    } while (result == -EINTR);
    return is_write ? sys_end_growth(was_blocked, result) : result;
}

static int sys_open(const char *path, int flags, unsigned mode) {
    int result;

    do {
        result = (int)sys_result(xtc__os_open(path, flags, mode));
    } while (result == -EINTR);
    return result;
}

static int sys_rename(const char *from, const char *to) {
    return (int)sys_result(rename(from, to));
}

static int sys_unlink(const char *path) {
    return (int)sys_result(unlink(path));
}

static int sys_mkdir(const char *path, unsigned mode) {
    return (int)sys_result(mkdir(path, mode));
}

static int sys_truncate(int fd, int64_t size) {
    bool was_blocked = xtc__interrupt_block(SIGXFSZ, true);
    int result;

    do {
        result = (int)sys_result(ftruncate(fd, size));
    } while (result == -EINTR);
    return sys_end_growth(was_blocked, result);
}

static int sys_status(int fd, struct stat *out) {
    return (int)sys_result(fstat(fd, out));
}

static bool sys_is_socket_file(const char *path) {
    struct stat status;

    return lstat(path, &status) == 0 && S_ISSOCK(status.st_mode);
}

const struct xtc__syscalls xtc__real_syscalls = {
    .socket = sys_socket,
    .bind = sys_bind,
    .listen = sys_listen,
    .connect = sys_connect,
    .accept = sys_accept,
    .recv = sys_recv,
    .send = sys_send,
    .recvmsg = sys_recvmsg,
    .sendmsg = sys_sendmsg,
    .shutdown = sys_shutdown,
    .set_option = sys_set_option,
    .write_may_signal = xtc__os_write_may_signal,
    .take_error = sys_take_error,
    .get_type = sys_get_type,
    .get_address = sys_get_address,
    .set_nonblocking = sys_set_nonblocking,
    .poll = sys_poll,
    .close = sys_close,
    .resolve = sys_resolve,
    .transfer = sys_transfer,
    .open = sys_open,
    .rename = sys_rename,
    .unlink = sys_unlink,
    .mkdir = sys_mkdir,
    .truncate = sys_truncate,
    .status = sys_status,
    .is_socket_file = sys_is_socket_file,
};
