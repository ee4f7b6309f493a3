/* Allocation for a command that has nothing to save: without memory it says so and ends. */
#ifndef XTC_TOOLS_XTC_VIEWS_MEMORY_H
#define XTC_TOOLS_XTC_VIEWS_MEMORY_H

#include <stddef.h>

/* Keeps freed memory for the next look, whose page faults would take most of its time. */
void memory_keep_warm(void);

/* Returns `allocated`, unless that is NULL. */
void *must(void *allocated);

void *zeroed(size_t count, size_t size);

/* An array of `count` items that has room for one more, and is `array` or replaces it. */
void *with_room(void *array, size_t count, size_t size);

/* From malloc. */
char *formatted(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Small pieces that are freed together. Start with NULL. */
struct arena;
void *arena_copy(struct arena **arena, const void *data, size_t size);
void arena_free(struct arena *arena);

#endif
