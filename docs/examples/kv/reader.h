/* Reads a log through a window that moves over it. */
#ifndef KV_READER_H
#define KV_READER_H

#include "docs/examples/kv/log.h"

struct kv_reader {
    struct kv_log *log;
    int64_t size;
    struct kv_buffer window; /* the bytes of the file from `window_at` on */
    int64_t window_at;
    int error;         /* the errno of a read that failed */
    struct kv_txn txn; /* for the changes of the record that is being replayed */
};

/* Calls `use` with a reader of the open log, and returns its result. Reports a failed read. */
bool kv_reader_run(struct kv_log *log, bool (*use)(struct kv_reader *reader));

/*
 * The `len` bytes at `offset`, until the next call. NULL if the file ends first, or after a failed
 * read.
 */
const char *kv_reader_view(struct kv_reader *reader, int64_t offset, uint64_t len);

/*
 * The record at `offset` and its size, until the next call, or NULL if it is not intact. `origin`
 * is the offset that it was written at, which differs if bytes before it were added or removed.
 */
const char *kv_reader_record(struct kv_reader *reader, int64_t offset, int64_t origin,
                             int64_t *size);

/* Whether a log's file header, of this version, is at `offset`. */
bool kv_reader_has_file_header(struct kv_reader *reader, int64_t offset);

/* Where the bytes from `start` to `end` would end without their trailing zeros. */
int64_t kv_reader_data_end(struct kv_reader *reader, int64_t start, int64_t end);

/*
 * Copies the log from `start` to `end` into a new file, kv.log.KIND.N with the first free N, and
 * syncs that. Stores its name in `path`. False on a failed read, or once it has reported why not.
 */
bool kv_reader_keep(struct kv_reader *reader, int64_t start, int64_t end, const char *kind,
                    char path[PATH_MAX]);

#endif
