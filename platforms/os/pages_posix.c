#include "platforms/os/pages.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

size_t xtc__page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

/*
 * Linux fills the address space downwards, so a mapping that follows an aligned one of its
 * size is aligned too, and merges with it. Trimming every time would leave gaps, and cost a mapping
 * each.
 */
void *xtc__pages_map_aligned(size_t bytes) {
    char *start = xtc__pages_map(bytes);
    size_t head;

    if (start == NULL || (uintptr_t)start % bytes == 0) {
        return start;
    }
    xtc__pages_unmap(start, bytes);
    start = xtc__pages_map(2 * bytes);
    if (start == NULL) {
        return NULL;
    }
    head = bytes - (uintptr_t)start % bytes;
    xtc__pages_unmap(start, head);
    if (head < bytes) {
        xtc__pages_unmap(start + head + bytes, bytes - head);
    }
    return start + head;
}

void xtc__pages_unmap(void *start, size_t bytes) {
    (void)munmap(start, bytes);
}

int xtc__guard_protect(void *start, size_t bytes) {
    return mprotect(start, bytes, PROT_NONE) == 0 ? 0 : errno;
}
