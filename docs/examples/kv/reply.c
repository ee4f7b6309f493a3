#include "docs/examples/kv/reply.h"

#include <string.h>

struct kv_bytes kv_format_integer(int64_t value, char room[KV_INTEGER_TEXT_MAX]) {
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    size_t at = KV_INTEGER_TEXT_MAX;

    do {
        room[--at] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest != 0);
    if (value < 0) {
        room[--at] = '-';
    }
    return (struct kv_bytes){room + at, KV_INTEGER_TEXT_MAX - at};
}

static void add_line(struct kv_buffer *out, char type, struct kv_bytes text) {
    char *line = kv_buffer_reserve(out, text.len + 3);

    line[0] = type;
    memcpy(line + 1, text.data, text.len);
    line[text.len + 1] = '\r';
    line[text.len + 2] = '\n';
    out->len += text.len + 3;
}

static void add_number(struct kv_buffer *out, char type, int64_t value) {
    char room[KV_INTEGER_TEXT_MAX];

    add_line(out, type, kv_format_integer(value, room));
}

void kv_reply_status(struct kv_buffer *out, const char *status) {
    add_line(out, '+', (struct kv_bytes){status, strlen(status)});
}

void kv_reply_integer(struct kv_buffer *out, int64_t value) {
    add_number(out, ':', value);
}

void kv_reply_bulk(struct kv_buffer *out, struct kv_bytes value) {
    add_number(out, '$', (int64_t)value.len);
    kv_buffer_append(out, value.data, value.len);
    kv_buffer_append(out, "\r\n", 2);
}

void kv_reply_nil(struct kv_buffer *out, bool is_resp3) {
    add_line(out, is_resp3 ? '_' : '$', kv_text(is_resp3 ? "" : "-1"));
}

void kv_reply_nil_array(struct kv_buffer *out, bool is_resp3) {
    add_line(out, is_resp3 ? '_' : '*', kv_text(is_resp3 ? "" : "-1"));
}

void kv_reply_map(struct kv_buffer *out, size_t n_pairs, bool is_resp3) {
    add_number(out, is_resp3 ? '%' : '*', (int64_t)(is_resp3 ? n_pairs : 2 * n_pairs));
}

void kv_reply_text(struct kv_buffer *out, struct kv_bytes text, bool is_resp3) {
    struct kv_bytes format = kv_text(is_resp3 ? "txt:" : "");

    add_number(out, is_resp3 ? '=' : '$', (int64_t)(format.len + text.len));
    kv_buffer_append(out, format.data, format.len);
    kv_buffer_append(out, text.data, text.len);
    kv_buffer_append(out, "\r\n", 2);
}

void kv_reply_array(struct kv_buffer *out, size_t count) {
    add_number(out, '*', (int64_t)count);
}

void kv_reply_error(struct kv_buffer *out, const char *text) {
    add_line(out, '-', (struct kv_bytes){text, strlen(text)});
}

void kv_error_begin(struct kv_buffer *out, const char *text) {
    kv_buffer_append(out, "-", 1);
    kv_buffer_append(out, text, strlen(text));
}

void kv_error_add(struct kv_buffer *out, const char *piece, size_t max) {
    for (size_t i = 0; i < max && piece[i] != '\0'; i++) {
        kv_buffer_append(out, piece[i] == '\r' || piece[i] == '\n' ? " " : piece + i, 1);
    }
}

void kv_error_end(struct kv_buffer *out, const char *text) {
    kv_buffer_append(out, text, strlen(text));
    kv_buffer_append(out, "\r\n", 2);
}
