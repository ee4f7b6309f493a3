/* The parts of pages.h that are the same on every system. */
#include "platforms/os/pages.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

size_t xtc__page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

/*
 * This first tries a plain mapping. Linux fills the address space downwards, so a mapping that
 * follows an aligned one of the same size is aligned too, and merges with it. Always mapping twice
 * the size and cutting off the ends would leave gaps, so that each result cost a separate mapping.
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

int xtc__guard_unprotect(void *start, size_t bytes) {
    return mprotect(start, bytes, PROT_READ | PROT_WRITE) == 0 ? 0 : errno;
}
