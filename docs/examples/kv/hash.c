#include "docs/examples/kv/hash.h"

#include <string.h>

static inline uint64_t rotate(uint64_t word, int bits) {
    return word << bits | word >> (64 - bits);
}

static inline void mix(uint64_t v[4]) {
    v[0] += v[1];
    v[2] += v[3];
    v[1] = rotate(v[1], 13) ^ v[0];
    v[3] = rotate(v[3], 16) ^ v[2];
    v[0] = rotate(v[0], 32) + v[3];
    v[2] += v[1];
    v[1] = rotate(v[1], 17) ^ v[2];
    v[3] = rotate(v[3], 21) ^ v[0];
    v[2] = rotate(v[2], 32);
}

static inline void absorb(uint64_t v[4], uint64_t word) {
    v[3] ^= word;
    mix(v);
    v[0] ^= word;
}

/* kv_load() of 8 bytes, which compilers do not make a single instruction. */
static inline uint64_t load_word(const char *from) {
    uint64_t word;

    memcpy(&word, from, sizeof word);
    return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? word : __builtin_bswap64(word);
}

uint64_t kv_hash(struct kv_seed seed, const char *data, size_t len) {
    uint64_t v[4] = {seed.k0 ^ 0x736f6d6570736575, seed.k1 ^ 0x646f72616e646f6d,
                     seed.k0 ^ 0x6c7967656e657261, seed.k1 ^ 0x7465646279746573};
    size_t at = 0;

    for (; len - at >= 8; at += 8) {
        absorb(v, load_word(data + at));
    }
    absorb(v, kv_load(data + at, len - at) | (uint64_t)len << 56);
    v[2] ^= 0xff;
    mix(v);
    mix(v);
    mix(v);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}
