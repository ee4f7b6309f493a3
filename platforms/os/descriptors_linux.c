#include "platforms/os/descriptors.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "platforms/os/cancel.h"

int xtc__os_socket(int domain, int type) {
    xtc__os_reserve_stdio();
    return xtc__os_above_stdio(socket(domain, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

int xtc__os_accept(int listener) {
    xtc__os_reserve_stdio();
    return xtc__os_above_stdio(accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

bool xtc__os_was_connecting(int fd) {
    (void)fd;
    return false;
}

int xtc__os_sync(int fd, bool data_only) {
    return data_only ? fdatasync(fd) : fsync(fd);
}

int xtc__os_poll(struct pollfd *fds, size_t count, int64_t timeout_ns) {
    struct timespec timeout = {timeout_ns / 1000000000, timeout_ns % 1000000000};
    int result = ppoll(fds, count, timeout_ns >= 0 ? &timeout : NULL, NULL);

    return result < 0 ? -errno : result;
}

int xtc__doorbell_open(struct xtc__doorbell *doorbell) {
    xtc__os_reserve_stdio();
    doorbell->in = doorbell->out = xtc__os_above_stdio(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    return doorbell->in < 0 ? errno : 0;
}

void xtc__doorbell_signal(const struct xtc__doorbell *doorbell) {
    XTC_HOLD_OFF_CANCEL;
    int saved_errno = errno;

    (void)eventfd_write(doorbell->out, 1);
    errno = saved_errno;
}

void xtc__doorbell_clear(const struct xtc__doorbell *doorbell) {
    eventfd_t count;

    (void)eventfd_read(doorbell->in, &count);
}

void xtc__doorbell_close(const struct xtc__doorbell *doorbell) {
    XTC_HOLD_OFF_CANCEL;
    (void)close(doorbell->in);
}
