/* The bytes of the log, as README.md lays them out. There is no I/O here. */
#ifndef KV_RECORD_H
#define KV_RECORD_H

#include "docs/examples/kv/store.h"

/* The file starts with these 8 bytes of magic and 4 of version. */
#define KV_FILE_HEADER "xtckvlog\1\0\0\0"

/* Each record starts with these bytes. */
#define KV_MARKER "\xffrec"

enum {
    KV_VERSION = 1,
    KV_MAGIC_BYTES = 8,
    KV_FILE_HEADER_BYTES = 12,
    KV_MARKER_BYTES = 4,
    KV_RECORD_HEADER_BYTES = 24,
    KV_CHANGE_HEADER_BYTES = 16,
};

/* Builds one record in `record`, which is to lie at `offset` in the file. */
void kv_record_begin(struct kv_buffer *record);
void kv_record_add(struct kv_buffer *record, const struct kv_entry *entry);
void kv_record_end(struct kv_buffer *record, int64_t offset);

/*
 * These two take KV_RECORD_HEADER_BYTES. The first gives the size of the whole record by their
 * word, or 0 if they do not look like a header. The second says whether they are a header that was
 * written at `offset`.
 */
int64_t kv_record_size(const char *header);
bool kv_record_check_header(const char *header, int64_t offset);

/*
 * These take a whole record. It is well formed if its changes fill its body exactly. The check
 * asks for that, and for the checksum of a body written at `offset`.
 */
bool kv_record_is_well_formed(const char *record);
bool kv_record_check_body(const char *record, int64_t offset);

/* Puts the changes of a record that has passed both checks in `txn`. */
void kv_record_replay(const char *record, struct kv_txn *txn);

#endif
