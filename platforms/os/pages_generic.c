/* The calls of pages.h for systems other than Linux, which have no guard regions. */
#include "platforms/os/pages.h"

#include <errno.h>
#include <limits.h>
#include <sys/mman.h>

#ifdef __sun /* not every release declares this under _XOPEN_SOURCE */
int madvise(void *start, size_t bytes, int advice);
#endif

void *xtc__pages_map(size_t bytes) {
#ifdef MAP_NORESERVE
    const int flags = MAP_PRIVATE | MAP_ANON | MAP_NORESERVE;
#else
    const int flags = MAP_PRIVATE | MAP_ANON;
#endif
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);

    return start != MAP_FAILED ? start : NULL;
}

/* These systems have no errno that tells one limit from another. */
const char *xtc__pages_refusal_cause(size_t bytes) {
    (void)bytes;
    return "";
}

/* There are no guard regions to keep apart. */
void xtc__pages_keep_apart(void *start, size_t bytes) {
    (void)start, (void)bytes;
}

/*
 * With MADV_FREE, the system reclaims the pages when it needs them. MADV_DONTNEED would preserve
 * their contents on these systems.
 */
void xtc__pages_discard(void *start, size_t bytes) {
    (void)madvise(start, bytes, MADV_FREE);
}

bool xtc__pages_discard_together(const struct iovec *ranges, size_t count) {
    (void)ranges, (void)count;
    return false;
}

bool xtc__guard_regions_work(void) {
    return false;
}

int xtc__guard_region_install(void *start, size_t guard_bytes, size_t bytes) {
    (void)start, (void)guard_bytes, (void)bytes;
    return ENOSYS;
}

bool xtc__guard_regions_install_together(const struct iovec *ranges, size_t count) {
    (void)ranges, (void)count;
    return false;
}

bool xtc__guard_regions_remove(void *start, size_t bytes) {
    (void)start, (void)bytes;
    return false;
}

size_t xtc__mappings_max(void) {
    return INT_MAX;
}
