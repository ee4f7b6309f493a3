/*
 * Allocation that never fails. The command has no work to save, so if memory runs out it prints a
 * message and exits.
 */
#ifndef XTC_TOOLS_XTC_VIEWS_MEMORY_H
#define XTC_TOOLS_XTC_VIEWS_MEMORY_H

#include <stddef.h>

/* Makes malloc() keep freed memory. Otherwise page faults would take most of each scan's time. */
void memory_keep_warm(void);

/* Returns `allocated`, or exits if that is NULL. */
void *must(void *allocated);

void *zeroed(size_t count, size_t size);

/*
 * Makes room for one more item in an array of `count`, and returns the array, which may have moved.
 * The array must have been grown from NULL by this function alone.
 */
void *with_room(void *array, size_t count, size_t size);

/* Like sprintf(), into a string from malloc(). */
char *formatted(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* An arena stores small pieces of memory that are all freed together. An empty one is NULL. */
struct arena;
void *arena_copy(struct arena **arena, const void *data, size_t size);
void arena_free(struct arena *arena);

#endif
