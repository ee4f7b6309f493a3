/* SipHash-1-3. With a secret seed it places keys; with a known one it is the log's checksum. */
#ifndef KV_HASH_H
#define KV_HASH_H

#include <stddef.h>
#include <stdint.h>

struct kv_seed {
    uint64_t k0, k1;
};

uint64_t kv_hash(struct kv_seed seed, const char *data, size_t len);

/* Reads a little-endian number of `size` bytes, at most 8. */
static inline uint64_t kv_load(const char *from, size_t size) {
    uint64_t value = 0;

    for (size_t i = 0; i < size; i++) {
        value |= (uint64_t)(unsigned char)from[i] << (8 * i);
    }
    return value;
}

#endif
