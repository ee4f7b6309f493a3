/* The bytes of the log, as README.md lays them out. There is no I/O here. */
#ifndef KV_RECORD_H
#define KV_RECORD_H

#include "docs/examples/kv/store.h"

/* The file starts with these 8 bytes of magic and 4 of version. */
#define KV_FILE_HEADER "xtckvlog\1\0\0\0"

enum {
    KV_VERSION = 1,
    KV_MAGIC_BYTES = 8,
    KV_FILE_HEADER_BYTES = 12,
    KV_RECORD_HEADER_BYTES = 24,
    KV_CHANGE_HEADER_BYTES = 16,
};

/* Builds one record in `record`, which is to lie at `offset` in the file. */
void kv_record_begin(struct kv_buffer *record);
void kv_record_add(struct kv_buffer *record, const struct kv_entry *entry);
void kv_record_end(struct kv_buffer *record, int64_t offset);

/* Whether KV_RECORD_HEADER_BYTES are a header that was written at `offset`. */
bool kv_record_check_header(const char *header, int64_t offset, uint64_t *body_len);

/* Puts the changes of a record, whose header is good, in `txn`. False if its body is damaged. */
bool kv_record_replay(const char *record, int64_t offset, struct kv_txn *txn);

#endif
