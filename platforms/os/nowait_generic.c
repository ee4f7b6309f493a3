/* A stub for systems other than Linux. POSIX has no per-call flag for a non-blocking write. */
#include "platforms/os/nowait.h"

#include <errno.h>

ssize_t xtc__write_nowait(int fd, const void *data, size_t size) {
    (void)fd, (void)data, (void)size;
    errno = ENOTSUP;
    return -1;
}
