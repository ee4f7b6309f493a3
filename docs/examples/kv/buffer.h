/* Byte strings and growable buffers. */
#ifndef KV_BUFFER_H
#define KV_BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Bytes that someone else owns. */
struct kv_bytes {
    const char *data;
    size_t len;
};

static inline struct kv_bytes kv_text(const char *string) {
    return (struct kv_bytes){string, strlen(string)};
}

/* Zeroed, it is empty and owns no memory. */
struct kv_buffer {
    char *data;
    size_t len;
    size_t cap;
};

/*
 * Returns what an allocation gave, unless that is NULL: then the calling process crashes, and its
 * exit hook and its supervisor deal with that. So no caller has an error path for memory.
 */
void *kv_or_crash(void *allocated);

/* Makes room for `extra` more bytes, and returns where they go. */
char *kv_buffer_reserve(struct kv_buffer *buffer, size_t extra);

void kv_buffer_append(struct kv_buffer *buffer, const void *data, size_t len);
void kv_buffer_drop_front(struct kv_buffer *buffer, size_t len);

/* Gives back the memory of an empty buffer, if it has more than `keep` bytes. */
void kv_buffer_trim(struct kv_buffer *buffer, size_t keep);
void kv_buffer_free(struct kv_buffer *buffer);

#endif
