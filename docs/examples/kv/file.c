#include "docs/examples/kv/file.h"

#include <errno.h>
#include <xtc.h>

enum { MAX_WRITE_BYTES = 1 << 30 };

int kv_errno_of(int rc) {
    return rc == XTC_OK ? 0 : xtc_last_errno() != 0 ? xtc_last_errno() : EIO;
}

int kv_write_all(int fd, const char *data, size_t len, int64_t offset) {
    for (size_t done = 0; done < len;) {
        size_t part = len - done < MAX_WRITE_BYTES ? len - done : MAX_WRITE_BYTES;
        int n = xtc_aio_pwrite(fd, data + done, (uint32_t)part, offset + (int64_t)done);

        if (n <= 0) {
            return n < 0 ? -n : EIO;
        }
        done += (size_t)n;
    }
    return 0;
}

void kv_close_file(int *fd) {
    int closing = *fd;

    /* First, since a kill may end the caller in the close, and its exit hook would close again. */
    *fd = -1;
    if (closing >= 0) {
        xtc_aio_close(closing);
    }
}
