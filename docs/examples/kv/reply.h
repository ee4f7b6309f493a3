/* Appends RESP replies to a buffer. None uses printf, which would cost a second page of stack. */
#ifndef KV_REPLY_H
#define KV_REPLY_H

#include "docs/examples/kv/buffer.h"

enum { KV_INTEGER_TEXT_MAX = 20 };

/* The result lies somewhere in `room`. */
struct kv_bytes kv_format_integer(int64_t value, char room[KV_INTEGER_TEXT_MAX]);

void kv_reply_status(struct kv_buffer *out, const char *status);
void kv_reply_integer(struct kv_buffer *out, int64_t value);
void kv_reply_bulk(struct kv_buffer *out, struct kv_bytes value);

/* The header alone: `count` replies must follow. */
void kv_reply_array(struct kv_buffer *out, size_t count);

/* These differ between RESP2 and RESP3. A map's header is followed by its keys and values. */
void kv_reply_nil(struct kv_buffer *out, bool is_resp3);
void kv_reply_nil_array(struct kv_buffer *out, bool is_resp3);
void kv_reply_map(struct kv_buffer *out, size_t n_pairs, bool is_resp3);
void kv_reply_text(struct kv_buffer *out, struct kv_bytes text, bool is_resp3);

void kv_reply_error(struct kv_buffer *out, const char *text);

/* An error in pieces. A piece is cut at a NUL or at `max` bytes, and line breaks become spaces. */
void kv_error_begin(struct kv_buffer *out, const char *text);
void kv_error_add(struct kv_buffer *out, const char *piece, size_t max);
void kv_error_end(struct kv_buffer *out, const char *text);

#endif
