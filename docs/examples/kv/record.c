#include "docs/examples/kv/record.h"

#include <string.h>

#define MARKER "\xffrec"

/* Where the fields of a record's header, and of a change's, begin. */
enum { AT_BODY_LEN = 4, AT_BODY_SUM = 12, AT_HEADER_SUM = 20 };
enum { AT_KEY_LEN = 8, AT_VALUE_LEN = 12 };

static void store_number(char *to, size_t size, uint64_t value) {
    for (size_t i = 0; i < size; i++) {
        to[i] = (char)(value >> (8 * i));
    }
}

/* It covers the offset, so that a copy of a record, inside some value, does not pass for one. */
static uint64_t checksum(const char *data, size_t len, int64_t offset) {
    return kv_hash((struct kv_seed){(uint64_t)offset, 0}, data, len);
}

void kv_record_begin(struct kv_buffer *record) {
    static const char header[KV_RECORD_HEADER_BYTES] = MARKER;

    record->len = 0;
    kv_buffer_append(record, header, sizeof header);
}

void kv_record_add(struct kv_buffer *record, const struct kv_entry *entry) {
    char header[KV_CHANGE_HEADER_BYTES];

    store_number(header, 8, (uint64_t)entry->deadline_ms);
    store_number(header + AT_KEY_LEN, 4, entry->key_len);
    store_number(header + AT_VALUE_LEN, 4, entry->value_len);
    kv_buffer_append(record, header, sizeof header);
    kv_buffer_append(record, entry->bytes, (size_t)entry->key_len + entry->value_len);
}

void kv_record_end(struct kv_buffer *record, int64_t offset) {
    char *header = record->data;
    size_t len = record->len - KV_RECORD_HEADER_BYTES;

    store_number(header + AT_BODY_LEN, 8, len);
    store_number(header + AT_BODY_SUM, 8, checksum(header + KV_RECORD_HEADER_BYTES, len, offset));
    store_number(header + AT_HEADER_SUM, 4, checksum(header, AT_HEADER_SUM, offset));
}

bool kv_record_check_header(const char *header, int64_t offset, uint64_t *body_len) {
    if (memcmp(header, MARKER, AT_BODY_LEN) != 0 ||
        kv_load(header + AT_HEADER_SUM, 4) != (uint32_t)checksum(header, AT_HEADER_SUM, offset)) {
        return false;
    }
    *body_len = kv_load(header + AT_BODY_LEN, 8);
    return true;
}

bool kv_record_replay(const char *record, int64_t offset, struct kv_txn *txn) {
    const char *at = record + KV_RECORD_HEADER_BYTES;
    size_t left = kv_load(record + AT_BODY_LEN, 8);

    if (kv_load(record + AT_BODY_SUM, 8) != checksum(at, left, offset)) {
        return false;
    }
    while (left >= KV_CHANGE_HEADER_BYTES) {
        const char *key = at + KV_CHANGE_HEADER_BYTES;
        size_t key_len = kv_load(at + AT_KEY_LEN, 4), value_len = kv_load(at + AT_VALUE_LEN, 4);
        size_t size = KV_CHANGE_HEADER_BYTES + key_len + value_len;

        if (size > left) {
            return false;
        }
        kv_txn_put(txn, (struct kv_bytes){key, key_len},
                   (struct kv_bytes){key + key_len, value_len}, (int64_t)kv_load(at, 8));
        at += size;
        left -= size;
    }
    return left == 0;
}
