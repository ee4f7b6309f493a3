#include "platforms/os/nowait.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* This is RWF_NOWAIT. Before 1.2.5, musl defines neither that flag nor pwritev2(). */
enum { NOWAIT_FLAG = 8 };

/* Sockets support RWF_NOWAIT, and so do pipes since Linux 6.4. Terminals and named pipes do not. */
ssize_t xtc__write_nowait(int fd, const void *data, size_t size) {
    struct iovec piece = {(void *)(uintptr_t)data, size};
    ssize_t n = syscall(SYS_pwritev2, fd, &piece, 1, -1L, -1L, NOWAIT_FLAG);

    if (n < 0 && (errno == ENOSYS || errno == EINVAL || errno == EPERM)) {
        errno = ENOTSUP; /* an old kernel, or a filter on system calls */
    }
    return n;
}
