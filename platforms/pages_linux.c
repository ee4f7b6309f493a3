#include "platforms/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platforms/descriptors.h"

enum {
    ADVICE_GUARD_INSTALL = 102, /* MADV_GUARD_INSTALL, Linux 6.13 */
    CALL_PROCESS_MADVISE = 440, /* on every CPU */
    PIDFD_OF_CALLER = -10000,   /* PIDFD_SELF, Linux 6.15 */
    DEFAULT_MAX_MAP_COUNT = 65530,
};

void *xtc__pages_map(size_t bytes) {
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) {
        return NULL;
    }
    /* One touch would otherwise bring in 2 MiB. A kernel without huge pages refuses; no matter. */
    (void)madvise(start, bytes, MADV_NOHUGEPAGE);
    return start;
}

/* Only mappings with the same advice merge. This one merely turns off reading ahead from swap. */
void xtc__pages_keep_apart(void *start, size_t bytes) {
    (void)madvise(start, bytes, MADV_RANDOM);
}

void xtc__pages_discard(void *start, size_t bytes) {
    (void)madvise(start, bytes, MADV_DONTNEED);
}

bool xtc__pages_discard_together(const struct iovec *ranges, size_t count) {
    size_t bytes = 0;

    for (size_t i = 0; i < count; i++) {
        bytes += ranges[i].iov_len;
    }
    return syscall(CALL_PROCESS_MADVISE, PIDFD_OF_CALLER, ranges, count, MADV_DONTNEED, 0) ==
           (long)bytes;
}

int xtc__guard_region_install(void *start, size_t bytes) {
    return madvise(start, bytes, ADVICE_GUARD_INSTALL) == 0 ? 0 : errno;
}

bool xtc__guard_regions_work(void) {
    size_t bytes = xtc__page_size();
    void *page = xtc__pages_map(bytes);
    bool work;

    if (page == NULL) {
        return false;
    }
    /* qemu-user accepts the advice and does nothing, so have the kernel read the page as a path. */
    work = xtc__guard_region_install(page, bytes) == 0 &&
           syscall(SYS_faccessat, AT_FDCWD, page, F_OK) != 0 && errno == EFAULT;
    xtc__pages_unmap(page, bytes);
    return work;
}

size_t xtc__mappings_max(void) {
    char text[24] = {0};
    int fd = xtc__os_open("/proc/sys/vm/max_map_count", O_RDONLY, 0);
    long count = 0;

    if (fd >= 0) {
        if (read(fd, text, sizeof text - 1) > 0) {
            count = strtol(text, NULL, 10);
        }
        (void)close(fd);
    }
    return count > 0 ? (size_t)count : DEFAULT_MAX_MAP_COUNT;
}
