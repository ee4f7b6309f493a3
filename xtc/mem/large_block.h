/*
 * The memory of blocks that are too large to cache.
 *
 * malloc may unmap such a block when it is freed, so a double free cannot be detected by reading
 * the block's header. Instead, the addresses of recently freed large blocks are remembered. A large
 * block's data starts on a 4 KiB boundary, so only pointers with that alignment need to be looked
 * up.
 *
 * Under a memory checker, every block is allocated here, with a plain malloc() of its exact size,
 * and the checker detects double frees.
 */
#ifndef XTC_MEM_LARGE_BLOCK_H
#define XTC_MEM_LARGE_BLOCK_H

#include "xtc/mem/block.h"

enum { XTC__LARGE_BLOCK_ALIGN = 4096 };

/*
 * Whether the program runs under ASan or valgrind's memcheck. These must see every allocation and
 * free, at its true size, so nothing is cached.
 */
bool xtc__has_memory_checker(void);

/*
 * These are like malloc(), realloc() and free(), for a block header followed by `size` bytes. A
 * resize takes the old size from the header's `size` field.
 */
struct xtc__block *xtc__large_block_alloc(size_t size);
struct xtc__block *xtc__large_block_resize(struct xtc__block *block, size_t size);
void xtc__large_block_free(struct xtc__block *block);

/* Whether `block` has the alignment and the check word of a large block that is in use. */
bool xtc__large_block_is_sound(const struct xtc__block *block);

/* Whether `data` belonged to a recently freed large block. It does not read that memory. */
bool xtc__large_block_was_freed(const void *data);

/*
 * Removes `data` from the recently freed addresses. Call it for every block that comes from malloc,
 * which may have reused the address.
 */
void xtc__large_block_forget(const void *data);

#endif
