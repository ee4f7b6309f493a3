#include "docs/examples/kv/record.h"

#include <string.h>

/* Far more than a commit can hold, since that has to fit in memory. */
#define MAX_BODY_BYTES (UINT64_C(1) << 48)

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
    static const char header[KV_RECORD_HEADER_BYTES] = KV_MARKER;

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

int64_t kv_record_size(const char *header) {
    uint64_t len;

    if (memcmp(header, KV_MARKER, KV_MARKER_BYTES) != 0) {
        return 0;
    }
    len = kv_load(header + AT_BODY_LEN, 8);
    return len < MAX_BODY_BYTES ? KV_RECORD_HEADER_BYTES + (int64_t)len : 0;
}

bool kv_record_check_header(const char *header, int64_t offset) {
    return kv_record_size(header) != 0 &&
           kv_load(header + AT_HEADER_SUM, 4) == (uint32_t)checksum(header, AT_HEADER_SUM, offset);
}

static size_t change_size(const char *change) {
    return KV_CHANGE_HEADER_BYTES + kv_load(change + AT_KEY_LEN, 4) +
           kv_load(change + AT_VALUE_LEN, 4);
}

bool kv_record_is_well_formed(const char *record) {
    size_t at = KV_RECORD_HEADER_BYTES, size = kv_record_size(record);

    while (at + KV_CHANGE_HEADER_BYTES <= size) {
        at += change_size(record + at);
    }
    return at == size;
}

bool kv_record_check_body(const char *record, int64_t offset) {
    size_t len = kv_load(record + AT_BODY_LEN, 8);

    return kv_load(record + AT_BODY_SUM, 8) ==
               checksum(record + KV_RECORD_HEADER_BYTES, len, offset) &&
           kv_record_is_well_formed(record);
}

void kv_record_replay(const char *record, struct kv_txn *txn) {
    const char *end = record + kv_record_size(record);

    for (const char *at = record + KV_RECORD_HEADER_BYTES; at < end; at += change_size(at)) {
        struct kv_bytes key = {at + KV_CHANGE_HEADER_BYTES, kv_load(at + AT_KEY_LEN, 4)};
        struct kv_bytes value = {key.data + key.len, kv_load(at + AT_VALUE_LEN, 4)};

        kv_txn_put(txn, key, value, (int64_t)kv_load(at, 8));
    }
}
