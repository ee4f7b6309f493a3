/*
 * The memory of blocks that are too large to cache.
 *
 * malloc may unmap such a block when it is freed, so a second free could not read its header to
 * learn that. Therefore its data starts on a 4 KiB boundary, which makes it easy to spot, and the
 * addresses of those freed lately are remembered. Under a memory checker a block has its true
 * bounds instead, and the checker finds a second free.
 */
#ifndef XTC_MEM_LARGE_BLOCK_H
#define XTC_MEM_LARGE_BLOCK_H

#include "xtc/mem/block.h"

XTC_BEGIN_DECLS

enum { XTC__LARGE_BLOCK_ALIGN = 4096 };

/* ASan or valgrind, which must see each block come and go, and at its true size. */
bool xtc__has_memory_checker(void);

/* As malloc, realloc and free, for a header and `size` bytes. A resize reads the header's size. */
struct xtc__block *xtc__large_block_alloc(size_t size);
struct xtc__block *xtc__large_block_resize(struct xtc__block *block, size_t size);
void xtc__large_block_free(struct xtc__block *block);

/* Whether a header that claims to be a large block's lies where one would. */
bool xtc__large_block_is_sound(const struct xtc__block *block);

/* Whether `data` is that of a large block that was freed lately. It reads nothing there. */
bool xtc__large_block_was_freed(const void *data);

/* For any block that comes from malloc, which may have reused such an address. */
void xtc__large_block_forget(const void *data);

XTC_END_DECLS

#endif
