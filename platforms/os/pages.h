/* Address space and guard pages. A call that returns int gives 0 or an errno. */
#ifndef XTC_PLATFORMS_OS_PAGES_H
#define XTC_PLATFORMS_OS_PAGES_H

#include <sys/uio.h>

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

size_t xtc__page_size(void);

/*
 * Zeroed pages that take memory only when touched, one small page at a time. NULL sets errno. On
 * Linux that holds after mlockall() too, from 1 MiB up: the pages are locked as they are touched.
 */
void *xtc__pages_map(size_t bytes);

/* Whether about this much more would be refused because it would be locked past RLIMIT_MEMLOCK. */
bool xtc__pages_pass_lock_limit(size_t bytes);

/* The same, aligned to `bytes`, which is a power of two and at least a page. */
void *xtc__pages_map_aligned(size_t bytes);

/*
 * Keeps these pages from merging with mappings that have no guard regions. gdb's gcore leaves out
 * all of a mapping that follows a guard.
 */
void xtc__pages_keep_apart(void *start, size_t bytes);

void xtc__pages_unmap(void *start, size_t bytes);

/* Gives the memory back but keeps the addresses and any guards among them. */
void xtc__pages_discard(void *start, size_t bytes);

/*
 * The same for many ranges in one call, which interrupts the program's other CPUs only once. False
 * if the system cannot. Only a kernel that has guard regions is worth asking.
 */
bool xtc__pages_discard_together(const struct iovec *ranges, size_t count);

/* Whether this kernel has guard regions, which cost no mapping. It asks the kernel each time. */
bool xtc__guard_regions_work(void);

/* Makes the first `guard_bytes` of `bytes` a guard region. Nothing may be using the rest. */
int xtc__guard_region_install(void *start, size_t guard_bytes, size_t bytes);

/* Makes each range a guard region, in one call. False if the system cannot, or did only some. */
bool xtc__guard_regions_install_together(const struct iovec *ranges, size_t count);

/* Gives back the memory, guards and page tables of a range. False if it is locked, and so stays. */
bool xtc__guard_regions_remove(void *start, size_t bytes);

/* A guard that splits its mapping, and so costs two more. */
int xtc__guard_protect(void *start, size_t bytes);

/* How many mappings a process may have (vm.max_map_count). */
size_t xtc__mappings_max(void);

XTC_END_DECLS

#endif
