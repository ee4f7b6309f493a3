/*
 * Mapping memory, and making the guards of stacks. A function that returns int returns 0 or an
 * errno.
 *
 * A *guard region* is a feature of Linux 6.13 and later: pages that fault when touched, but that do
 * not split their mapping as mprotect() does.
 */
#ifndef XTC_PLATFORMS_OS_PAGES_H
#define XTC_PLATFORMS_OS_PAGES_H

#include <sys/uio.h>

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

size_t xtc__page_size(void);

/*
 * Maps zeroed pages, which take memory only when they are touched and are never huge pages. On
 * Linux, a mapping of 1 MiB or more behaves so even after mlockall(): its pages are locked as they
 * are touched. On failure it returns NULL and sets errno.
 */
void *xtc__pages_map(size_t bytes);

/*
 * Finds the limit for which the system has just refused about `bytes` of memory. Returns words to
 * append to "cannot get N bytes", or "" if it finds none.
 */
const char *xtc__pages_refusal_cause(size_t bytes);

/* Like xtc__pages_map(), but aligned to `bytes`, which is a power of two and at least a page. */
void *xtc__pages_map_aligned(size_t bytes);

/*
 * Stops the kernel from merging these pages with adjacent mappings that have no guard regions.
 * gdb's gcore omits everything in a mapping after a guard region, so it would lose their contents.
 */
void xtc__pages_keep_apart(void *start, size_t bytes);

void xtc__pages_unmap(void *start, size_t bytes);

/* Gives the memory back to the system, but keeps the range mapped and any guards in it. */
void xtc__pages_discard(void *start, size_t bytes);

/*
 * Like xtc__pages_discard() for many ranges, in one system call that interrupts the program's other
 * CPUs only once. Returns false if the system cannot do that, as no kernel without guard regions
 * can.
 */
bool xtc__pages_discard_together(const struct iovec *ranges, size_t count);

/* Whether this kernel has guard regions. The answer is not cached: each call tests the kernel. */
bool xtc__guard_regions_work(void);

/*
 * Makes the first `guard_bytes` of a range of `bytes` a guard region. Nothing may be using the rest
 * of the range.
 */
int xtc__guard_region_install(void *start, size_t guard_bytes, size_t bytes);

/*
 * Makes each range a guard region, in one system call. Returns false if the system cannot, or if it
 * did only some of them.
 */
bool xtc__guard_regions_install_together(const struct iovec *ranges, size_t count);

/*
 * Removes a range's guard regions, and gives its memory and page tables back to the system. Returns
 * false, and changes nothing, if the range is locked in memory.
 */
bool xtc__guard_regions_remove(void *start, size_t bytes);

/* Makes a guard with mprotect(). That splits the mapping, so each guard costs two more mappings. */
int xtc__guard_protect(void *start, size_t bytes);
int xtc__guard_unprotect(void *start, size_t bytes);

/* Returns how many mappings a process may have (vm.max_map_count on Linux). */
size_t xtc__mappings_max(void);

XTC_END_DECLS

#endif
