#include "docs/examples/kv/buffer.h"

#include <stdlib.h>
#include <string.h>
#include <xtc.h>

enum { MIN_CAP = 64 };

void *kv_or_crash(void *allocated) {
    if (allocated == NULL) {
        xtc_exit_self(XTC_E_NOMEM);
        abort(); /* the caller is not a process */
    }
    return allocated;
}

char *kv_buffer_reserve(struct kv_buffer *buffer, size_t extra) {
    if (buffer->data == NULL || buffer->cap - buffer->len < extra) {
        size_t cap = buffer->cap < MIN_CAP ? MIN_CAP : 2 * buffer->cap;

        if (cap < buffer->len + extra) {
            cap = buffer->len + extra + MIN_CAP;
        }
        buffer->data = kv_or_crash(xtc_realloc(buffer->data, cap));
        buffer->cap = cap;
    }
    return buffer->data + buffer->len;
}

void kv_buffer_append(struct kv_buffer *buffer, const void *data, size_t len) {
    if (len != 0) {
        memcpy(kv_buffer_reserve(buffer, len), data, len);
        buffer->len += len;
    }
}

void kv_buffer_drop_front(struct kv_buffer *buffer, size_t len) {
    if (len != 0) {
        buffer->len -= len;
        memmove(buffer->data, buffer->data + len, buffer->len);
    }
}

void kv_buffer_trim(struct kv_buffer *buffer, size_t keep) {
    if (buffer->len == 0 && buffer->cap > keep) {
        kv_buffer_free(buffer);
    }
}

void kv_buffer_free(struct kv_buffer *buffer) {
    xtc_free(buffer->data);
    *buffer = (struct kv_buffer){0};
}
