#include "tools/xtc/views/memory.h"

#include <limits.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "tools/xtc/command.h"
#include "tools/xtc/text/output.h"

enum { ARENA_WORDS = 32 << 10 };

struct arena {
    struct arena *earlier;
    size_t n_used;
    uint64_t words[]; /* ARENA_WORDS, or more for a single large copy */
};

void memory_keep_warm(void) {
#ifdef __GLIBC__
    (void)mallopt(M_MMAP_MAX, 0);
    (void)mallopt(M_TRIM_THRESHOLD, INT_MAX);
#endif
}

void *must(void *allocated) {
    if (allocated == NULL) {
        exit(complain(EXIT_FAILED, "out of memory"));
    }
    return allocated;
}

void *zeroed(size_t count, size_t size) {
    return must(calloc(count + 1, size));
}

/*
 * The capacity is not stored. The array is full when its count is a power of two, and then doubles.
 */
void *with_room(void *array, size_t count, size_t size) {
    return (count & (count - 1)) != 0 ? array
                                      : must(realloc(array, (count != 0 ? 2 * count : 1) * size));
}

char *formatted(const char *format, ...) {
    va_list arguments;
    char *text;
    int length;

    va_start(arguments, format);
    length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return must(length >= 0 ? text : NULL);
}

void *arena_copy(struct arena **arena, const void *data, size_t size) {
    size_t n_words = (size + sizeof(uint64_t) - 1) / sizeof(uint64_t);

    if (*arena == NULL || (*arena)->n_used + n_words > ARENA_WORDS) {
        struct arena *next = must(malloc(
            sizeof *next + (n_words > ARENA_WORDS ? n_words : ARENA_WORDS) * sizeof *next->words));

        next->earlier = *arena;
        next->n_used = 0;
        *arena = next;
    }
    (*arena)->n_used += n_words;
    return memcpy((*arena)->words + (*arena)->n_used - n_words, data, size);
}

void arena_free(struct arena *arena) {
    while (arena != NULL) {
        struct arena *earlier = arena->earlier;

        free(arena);
        arena = earlier;
    }
}
