/*
 * A simulation's table of system calls. A call on a simulated descriptor goes to the simulated
 * network or disk. A call on a real descriptor trips the determinism check, and if that does not
 * end the program, the real system call is made.
 */
#include <errno.h>

#include "xtc/sim/disk.h"
#include "xtc/sim/life.h"
#include "xtc/sim/net.h"
#include "xtc/sim/threads.h"

/*
 * What a descriptor number stands for. `fd` is set for a simulated descriptor, and `error` for one
 * that cannot be used. If neither is set, the descriptor is real.
 */
struct simsys_target {
    struct xtc__sim *sim;
    struct xtc__sim_fd *fd;
    int error;
};

static struct simsys_target simsys_any(int number) {
    struct simsys_target target = {.sim = xtc__sim_inside()};

    if (xtc__sim_fd_is_real(number)) {
        xtc__sim_trip(target.sim, "a real descriptor (make it after xtc_sim_exec_init, and with "
                                  "this library's calls)");
    } else if ((target.fd = xtc__sim_fd_find(target.sim, number)) == NULL) {
        target.error = -EBADF;
    }
    return target;
}

static struct simsys_target simsys_of_kind(int number, bool is_socket, int error) {
    struct simsys_target target = simsys_any(number);

    if (target.fd != NULL && target.fd->ops->is_socket != is_socket) {
        target.fd = NULL;
        target.error = error;
    }
    return target;
}

/*
 * The body of a function that calls `simulated` for a simulated socket, or `name` for a real one.
 */
#define SIMSYS_ON_SOCKET(simulated, name, number, ...)                                             \
    struct simsys_target target = simsys_of_kind(number, true, -ENOTSOCK);                         \
                                                                                                   \
    return target.fd != NULL   ? simulated(target.sim, target.fd, ##__VA_ARGS__)                   \
           : target.error != 0 ? target.error                                                      \
                               : xtc__real_syscalls.name(number, ##__VA_ARGS__)

static int simsys_socket(int domain, int type) {
    return xtc__sim_net_socket(xtc__sim_inside(), domain, type);
}

static int simsys_bind(int fd, const struct xtc__address *address) {
    SIMSYS_ON_SOCKET(xtc__sim_net_bind, bind, fd, address);
}

static int simsys_listen(int fd, int backlog) {
    SIMSYS_ON_SOCKET(xtc__sim_net_listen, listen, fd, backlog);
}

static int simsys_connect(int fd, const struct xtc__address *address) {
    SIMSYS_ON_SOCKET(xtc__sim_net_connect, connect, fd, address);
}

static int simsys_accept(int fd) {
    SIMSYS_ON_SOCKET(xtc__sim_net_accept, accept, fd);
}

static ssize_t simsys_recvmsg(int fd, struct msghdr *message) {
    SIMSYS_ON_SOCKET(xtc__sim_net_recvmsg, recvmsg, fd, message);
}

static ssize_t simsys_sendmsg(int fd, const struct msghdr *message) {
    SIMSYS_ON_SOCKET(xtc__sim_net_sendmsg, sendmsg, fd, message);
}

static ssize_t simsys_recv(int fd, void *buf, size_t cap) {
    return simsys_recvmsg(fd,
                          &(struct msghdr){.msg_iov = &(struct iovec){buf, cap}, .msg_iovlen = 1});
}

static ssize_t simsys_send(int fd, const void *buf, size_t len) {
    struct iovec iov = {(void *)(uintptr_t)buf, len};

    return simsys_sendmsg(fd, &(struct msghdr){.msg_iov = &iov, .msg_iovlen = 1});
}

static int simsys_shutdown(int fd, int how) {
    SIMSYS_ON_SOCKET(xtc__sim_net_shutdown, shutdown, fd, how);
}

static int simsys_set_option(int fd, int level, int name, int value) {
    SIMSYS_ON_SOCKET(xtc__sim_net_set_option, set_option, fd, level, name, value);
}

static int simsys_take_error(int fd) {
    SIMSYS_ON_SOCKET(xtc__sim_net_take_error, take_error, fd);
}

static bool simsys_write_may_signal(int fd) {
    (void)fd;
    return false;
}

static int simsys_get_type(int fd) {
    SIMSYS_ON_SOCKET(xtc__sim_net_get_type, get_type, fd);
}

static int simsys_get_address(int fd, bool of_peer, struct xtc__address *out) {
    SIMSYS_ON_SOCKET(xtc__sim_net_get_address, get_address, fd, of_peer, out);
}

static int simsys_set_nonblocking(int fd) {
    struct simsys_target target = simsys_any(fd);

    return target.fd != NULL || target.error != 0 ? target.error
                                                  : xtc__real_syscalls.set_nonblocking(fd);
}

static void simsys_answer(struct xtc__sim *sim, struct xtc__sim_fd_waiter *waiter, uint32_t ready) {
    (void)ready;
    xtc__sim_wake(sim, waiter);
}

/*
 * Closing the descriptor answers the waiter, so the doorbell is not needed. After a wait this
 * always returns 0, and the caller polls again.
 */
static int simsys_poll(int fd, uint32_t interest, const struct xtc__doorbell *doorbell,
                       int64_t timeout_ns) {
    struct simsys_target target = simsys_any(fd);
    struct xtc__sim_fd_waiter waiter = {.interest = interest, .answer = simsys_answer};
    uint32_t ready;

    if (target.fd == NULL) {
        return target.error != 0 ? target.error
                                 : xtc__real_syscalls.poll(fd, interest, doorbell, timeout_ns);
    }
    ready = target.fd->ops->readiness(target.fd) & (interest | XTC__READY_HUP | XTC__READY_ERR);
    if (ready == 0 && timeout_ns != 0) {
        xtc__list_append(&target.fd->waiters, &waiter.link);
        xtc__sim_sleep(target.sim, &waiter, xtc__deadline(xtc__sim_now(target.sim), timeout_ns));
        xtc__list_remove(&waiter.link);
    }
    return (int)ready;
}

static int simsys_close(int fd) {
    struct simsys_target target = simsys_any(fd);

    return xtc__sim_fd_is_real(fd) ? xtc__real_syscalls.close(fd)
                                   : xtc__sim_fd_close(target.sim, fd);
}

/*
 * Waits for the latency of a call that may block, and returns the caller's simulation. A loop makes
 * such a call only when it has no other way, and is not delayed.
 */
static struct xtc__sim *simsys_delay(void) {
    struct xtc__sim *sim = xtc__sim_inside();

    if (XTC_THREAD(loop) == NULL) {
        xtc__sim_wait(sim, NULL, xtc__sim_after_latency(sim));
    }
    return sim;
}

static int simsys_resolve(const char *host, int domain, struct xtc__address *out, int cap,
                          const char **why) {
    (void)simsys_delay();
    return xtc__sim_net_resolve(host, domain, out, cap, why);
}

/*
 * The body of a function that waits for the latency, and then calls `simulated` for a simulated
 * file, or `real` for a real one. `if_socket` is the error for a simulated socket.
 */
#define SIMSYS_ON_FILE(simulated, real, number, if_socket, argument)                               \
    struct simsys_target target = (simsys_delay(), simsys_of_kind(number, false, if_socket));      \
                                                                                                   \
    return target.fd != NULL   ? simulated(target.sim, target.fd, argument)                        \
           : target.error != 0 ? target.error                                                      \
                               : xtc__real_syscalls.real

static int simsys_transfer(const struct xtc__io_request *request) {
    SIMSYS_ON_FILE(xtc__sim_disk_transfer, transfer(request), request->fd, -ESPIPE, request);
}

static int simsys_truncate(int fd, int64_t size) {
    SIMSYS_ON_FILE(xtc__sim_disk_truncate, truncate(fd, size), fd, -EINVAL, size);
}

static int simsys_status(int fd, struct stat *out) {
    SIMSYS_ON_FILE(xtc__sim_disk_status, status(fd, out), fd, -EINVAL, out);
}

static int simsys_open(const char *path, int flags, unsigned mode) {
    return xtc__sim_disk_open(simsys_delay(), path, flags, mode);
}

static int simsys_rename(const char *from, const char *to) {
    return xtc__sim_disk_rename(simsys_delay(), from, to);
}

static int simsys_unlink(const char *path) {
    return xtc__sim_disk_unlink(simsys_delay(), path);
}

static int simsys_mkdir(const char *path, unsigned mode) {
    return xtc__sim_disk_mkdir(simsys_delay(), path, mode);
}

/* A simulated Unix socket makes no file, and its path can be bound again once it is closed. */
static bool simsys_is_socket_file(const char *path) {
    (void)path;
    return false;
}

const struct xtc__syscalls xtc__sim_syscalls = {
    .socket = simsys_socket,
    .bind = simsys_bind,
    .listen = simsys_listen,
    .connect = simsys_connect,
    .accept = simsys_accept,
    .recv = simsys_recv,
    .send = simsys_send,
    .recvmsg = simsys_recvmsg,
    .sendmsg = simsys_sendmsg,
    .shutdown = simsys_shutdown,
    .set_option = simsys_set_option,
    .write_may_signal = simsys_write_may_signal,
    .take_error = simsys_take_error,
    .get_type = simsys_get_type,
    .get_address = simsys_get_address,
    .set_nonblocking = simsys_set_nonblocking,
    .poll = simsys_poll,
    .close = simsys_close,
    .resolve = simsys_resolve,
    .transfer = simsys_transfer,
    .open = simsys_open,
    .rename = simsys_rename,
    .unlink = simsys_unlink,
    .mkdir = simsys_mkdir,
    .truncate = simsys_truncate,
    .status = simsys_status,
    .is_socket_file = simsys_is_socket_file,
};
