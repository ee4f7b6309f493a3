/* What the fuzz targets share: libFuzzer's entry points, checks, and reading an input in pieces. */
#ifndef TOOLS_FUZZ_FUZZ_H
#define TOOLS_FUZZ_FUZZ_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define EXPECT(condition)                                                                          \
    ((condition) ? (void)0                                                                         \
                 : ((void)fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition),  \
                    abort()))

struct input {
    const uint8_t *data;
    size_t size;
};

/* Takes the next `size` bytes, or as many as are left. */
static inline struct input take(struct input *input, size_t size) {
    const struct input taken = {input->data, size < input->size ? size : input->size};

    input->data += taken.size;
    input->size -= taken.size;
    return taken;
}

/* 0 at the end. */
static inline uint8_t take_byte(struct input *input) {
    return input->size != 0 ? *take(input, 1).data : 0;
}

/* A piece whose length is in its first byte. */
static inline struct input take_piece(struct input *input) {
    const size_t size = take_byte(input);

    return take(input, size);
}

#endif
