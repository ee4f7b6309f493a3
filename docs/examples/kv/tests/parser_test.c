/*
 * Properties of the parser, for many seeds: requests come out as they went in, wherever the stream
 * is split; and a damaged stream gives the same requests and error in pieces as it does whole.
 */
#include "docs/examples/kv/parser.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "docs/examples/kv/reply.h"

enum { N_SEEDS = 5000 };

static uint64_t state;

static size_t below(size_t bound) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (size_t)(state >> 33) % bound;
}

/* Half are bytes that mean something to the parser. */
static char any_byte(void) {
    static const char special[] = "\r\n*$\"'\\ -019x";

    return below(2) ? special[below(sizeof special)] : (char)below(256);
}

static void add_text(struct kv_buffer *to, const char *text) {
    kv_buffer_append(to, text, strlen(text));
}

static void add_quoted(struct kv_buffer *to, struct kv_bytes arg) {
    add_text(to, "\"");
    for (size_t i = 0; i < arg.len; i++) {
        char c = arg.data[i], escape[5];

        if (c == '"' || c == '\\' || c == '\n' || below(8) == 0) {
            snprintf(escape, sizeof escape, "\\x%02x", (unsigned char)c);
            add_text(to, escape);
        } else {
            kv_buffer_append(to, &c, 1);
        }
    }
    add_text(to, below(2) ? "\" " : "\"\t ");
}

/* Adds a request to `stream` in either form, and to `expected` as an array. */
static void add_request(struct kv_buffer *stream, struct kv_buffer *expected) {
    size_t n_args = below(5);
    bool is_inline = below(3) == 0;
    char bytes[300];

    if (n_args != 0) {
        kv_reply_array(expected, n_args);
    }
    if (!is_inline) {
        kv_reply_array(stream, n_args);
    }
    while (n_args-- > 0) {
        struct kv_bytes arg = {bytes, below(below(8) ? 12 : sizeof bytes)};

        for (size_t i = 0; i < arg.len; i++) {
            bytes[i] = any_byte();
        }
        kv_reply_bulk(expected, arg);
        (is_inline ? add_quoted : kv_reply_bulk)(stream, arg);
    }
    if (is_inline) {
        add_text(stream, below(2) ? "\r\n" : "\n");
    }
}

/* The requests as arrays, and then any error. A `max_piece` of 0 does not split. */
static struct kv_buffer parse(const struct kv_buffer *stream, size_t max_piece) {
    struct kv_parser parser = {0};
    struct kv_buffer out = {0};

    for (size_t at = 0, len; at < stream->len; at += len) {
        len = max_piece != 0 ? 1 + below(max_piece) : stream->len;
        len = len < stream->len - at ? len : stream->len - at;
        kv_buffer_append(&parser.input, stream->data + at, len);
        kv_parse(&parser);
        for (size_t i = 0; i < parser.n_requests; i++) {
            struct kv_request request = kv_parser_request(&parser, i);

            kv_reply_array(&out, request.n_args);
            for (size_t j = 0; j < request.n_args; j++) {
                kv_reply_bulk(&out, kv_arg(&request, j));
            }
        }
        kv_parser_discard(&parser);
        kv_parser_trim(&parser, below(200));
    }
    add_text(&out, parser.error);
    kv_parser_free(&parser);
    return out;
}

static bool always_parses_to(const struct kv_buffer *stream, const struct kv_buffer *expected) {
    static const size_t max_pieces[] = {0, 1, 7, 100};
    bool is_same = true;

    for (size_t i = 0; i < sizeof max_pieces / sizeof *max_pieces && is_same; i++) {
        struct kv_buffer got = parse(stream, max_pieces[i]);

        is_same = got.len == expected->len &&
                  (got.len == 0 || memcmp(got.data, expected->data, got.len) == 0);
        kv_buffer_free(&got);
    }
    return is_same;
}

/* Returns the property that fails, or NULL. */
static const char *try_seed(uint64_t seed) {
    struct kv_buffer stream = {0}, expected = {0};
    const char *failure = "a good stream";

    state = seed;
    for (size_t n = 1 + below(8); n > 0; n--) {
        add_request(&stream, &expected);
    }
    if (always_parses_to(&stream, &expected)) {
        for (size_t n = 1 + below(3); n > 0; n--) {
            size_t at = below(stream.len);

            stream.data[at] = any_byte();
        }
        kv_buffer_free(&expected);
        expected = parse(&stream, 0);
        failure = always_parses_to(&stream, &expected) ? NULL : "a damaged stream";
    }
    kv_buffer_free(&stream);
    kv_buffer_free(&expected);
    return failure;
}

int main(void) {
    for (int seed = 0; seed < N_SEEDS; seed++) {
        const char *failure = try_seed((uint64_t)seed);

        if (failure != NULL) {
            fprintf(stderr, "seed %d: %s parses wrongly\n", seed, failure);
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
