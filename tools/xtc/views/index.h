/* A hash table that maps a number to a position in the caller's array. It is empty when zeroed. */
#ifndef XTC_TOOLS_XTC_VIEWS_INDEX_H
#define XTC_TOOLS_XTC_VIEWS_INDEX_H

#include <stddef.h>
#include <stdint.h>

#define INDEX_NONE SIZE_MAX

struct index {
    struct index_entry *entries;
    size_t mask, count;
};

size_t index_find(const struct index *index, uint64_t key);
void index_put(struct index *index, uint64_t key, size_t place);
void index_free(struct index *index);

#endif
