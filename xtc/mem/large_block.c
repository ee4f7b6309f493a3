#include "xtc/mem/large_block.h"

#include <stdlib.h>
#include <string.h>

#include "platforms/cpu/sanitizer.h"

enum {
    /*
     * Two words precede the header: the pointer that malloc returned, and the header's own address
     * as a check.
     */
    LARGE_PREFIX_BYTES = 2 * sizeof(void *),
    LARGE_EXTRA_BYTES = LARGE_PREFIX_BYTES + sizeof(struct xtc__block) + XTC__LARGE_BLOCK_ALIGN,
    LARGE_FREED_COUNT = 509, /* a prime, since the addresses have many factors of 2 */
};

/*
 * The data addresses of recently freed blocks, by hash. Each entry is atomic, and is overwritten by
 * a later address with the same hash.
 */
static const void *large_freed[LARGE_FREED_COUNT];

bool xtc__has_memory_checker(void) {
    static int known; /* 1 for yes, -1 for no, and 0 until the first call */
    int answer = XTC_LOAD(&known, RELAXED);

    if (XTC_UNLIKELY(answer == 0)) {
        answer = XTC_ASAN || xtc__under_memcheck() ? 1 : -1;
        XTC_STORE(&known, answer, RELAXED);
    }
    return answer > 0;
}

static const void **large_freed_entry(const void *data) {
    return &large_freed[(uintptr_t)data / XTC__LARGE_BLOCK_ALIGN % LARGE_FREED_COUNT];
}

bool xtc__large_block_was_freed(const void *data) {
    return XTC_LOAD(large_freed_entry(data), RELAXED) == data;
}

/* Relaxed order is enough, because malloc orders this after the free that wrote the entry. */
void xtc__large_block_forget(const void *data) {
    if ((uintptr_t)data % XTC__LARGE_BLOCK_ALIGN == 0) {
        (void)XTC_CAS(large_freed_entry(data), &data, NULL, RELAXED);
    }
}

static void **large_prefix(const struct xtc__block *block) {
    return (void **)((uintptr_t)block - LARGE_PREFIX_BYTES);
}

/* Returns where the header must go within `memory`, from malloc, for the data to be aligned. */
static struct xtc__block *large_place(const char *memory) {
    uintptr_t data = ((uintptr_t)memory + LARGE_EXTRA_BYTES) & -(uintptr_t)XTC__LARGE_BLOCK_ALIGN;

    return xtc__block_of((void *)data);
}

static struct xtc__block *large_adopt(char *memory) {
    struct xtc__block *block = large_place(memory);

    large_prefix(block)[0] = memory;
    large_prefix(block)[1] = block;
    xtc__large_block_forget(xtc__block_data(block));
    return block;
}

/*
 * Records that a block is freed. Call it before the memory goes back to malloc, since another
 * thread may be given the same address at once.
 */
static void large_retire(struct xtc__block *block) {
    XTC_POKE(&large_prefix(block)[1], NULL);
    XTC_STORE(large_freed_entry(xtc__block_data(block)), xtc__block_data(block), RELAXED);
}

bool xtc__large_block_is_sound(const struct xtc__block *block) {
    return xtc__has_memory_checker() || ((uintptr_t)(block + 1) % XTC__LARGE_BLOCK_ALIGN == 0 &&
                                         large_prefix(block)[1] == block);
}

struct xtc__block *xtc__large_block_alloc(size_t size) {
    char *memory;

    if (xtc__has_memory_checker()) {
        return malloc(sizeof(struct xtc__block) + size);
    }
    memory = malloc(LARGE_EXTRA_BYTES + size);
    return memory != NULL ? large_adopt(memory) : NULL;
}

struct xtc__block *xtc__large_block_resize(struct xtc__block *block, size_t size) {
    size_t kept_bytes = sizeof *block + (size < block->size ? size : block->size);
    char *memory, *moved;
    size_t offset;

    if (xtc__has_memory_checker()) {
        return realloc(block, sizeof *block + size);
    }
    memory = large_prefix(block)[0];
    offset = (size_t)((char *)block - memory);
    large_retire(block);
    moved = realloc(memory, LARGE_EXTRA_BYTES + size);
    if (moved == NULL) {
        (void)large_adopt(memory);
        return NULL;
    }
    if ((char *)large_place(moved) != moved + offset) {
        memmove(large_place(moved), moved + offset, kept_bytes);
    }
    return large_adopt(moved);
}

void xtc__large_block_free(struct xtc__block *block) {
    if (xtc__has_memory_checker()) {
        free(block);
        return;
    }
    large_retire(block);
    free(large_prefix(block)[0]);
}
