/* Cuts a client's bytes into requests: RESP arrays of bulk strings, and inline commands. */
#ifndef KV_PARSER_H
#define KV_PARSER_H

#include "docs/examples/kv/buffer.h"

enum {
    KV_MAX_ARG_BYTES = 512 << 20,
    KV_MAX_REQUEST_BYTES = 1 << 30,
    KV_MAX_ARGS = 1 << 24,
    KV_MAX_INLINE_BYTES = 64 << 10,
};

/* An argument, by its offset in its request, so that the input may move. */
struct kv_span {
    uint32_t offset, len;
};

/* A view of a whole request. It has at least one argument, the command's name. */
struct kv_request {
    const char *data;
    const struct kv_span *args;
    size_t n_args;
};

/* Zeroed, it is ready. Append to `input`, parse, use the requests, discard them, and repeat. */
struct kv_parser {
    struct kv_buffer input;
    struct kv_buffer spans;    /* the arguments of whole requests, then those of a partial one */
    struct kv_buffer requests; /* where each whole request is */
    size_t n_requests;
    size_t start;      /* in `input`, of the partial request */
    size_t first_span; /* its first argument */
    size_t at;         /* in `input`, where parsing goes on */
    size_t n_missing;  /* arguments that it still lacks; 0 between requests */
    char error[40];    /* "", or what is wrong with the input after the whole requests */
};

/* Parses what has arrived since the last call. */
void kv_parse(struct kv_parser *parser);

struct kv_request kv_parser_request(const struct kv_parser *parser, size_t index);

/* Forgets the whole requests, and keeps a partial one. */
void kv_parser_discard(struct kv_parser *parser);

/* The memory that it holds; and kv_buffer_trim() on each part of that. */
size_t kv_parser_footprint(const struct kv_parser *parser);
void kv_parser_trim(struct kv_parser *parser, size_t keep);
void kv_parser_free(struct kv_parser *parser);

static inline struct kv_bytes kv_arg(const struct kv_request *request, size_t index) {
    return (struct kv_bytes){request->data + request->args[index].offset, request->args[index].len};
}

/* As strict as Redis: no spaces, plus sign or leading zeros. */
bool kv_parse_integer(struct kv_bytes text, int64_t *out);

#endif
