#include "docs/examples/kv/recover.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "docs/examples/kv/record.h"

enum { READ_BYTES = 1 << 20 };

struct reader {
    struct kv_log *log;
    int64_t size;
    struct kv_buffer window; /* the bytes of the file from `window_at` on */
    int64_t window_at;
    int error; /* the errno of a read that failed */
    struct kv_txn txn;
};

/*
 * The `len` bytes at `offset`, until the next call. NULL if the file ends first, or after a failed
 * read.
 */
static const char *view(struct reader *reader, int64_t offset, uint64_t len) {
    struct kv_buffer *window = &reader->window;

    if (reader->error != 0 || offset > reader->size || len > (uint64_t)(reader->size - offset)) {
        return NULL;
    }
    if (offset < reader->window_at || offset + len > reader->window_at + window->len) {
        reader->window_at = offset;
        window->len = 0;
        while (window->len < len) {
            char *room = kv_buffer_reserve(window, READ_BYTES);
            int n = xtc_aio_pread(reader->log->fd, room, READ_BYTES, offset + window->len);

            if (n <= 0) {
                reader->error = n < 0 ? -n : EIO;
                return NULL;
            }
            window->len += (size_t)n;
        }
    }
    return window->data + (offset - reader->window_at);
}

/* Sets `log->end` past a good header. False, with a report, for a file that is not ours to read. */
static bool read_file_header(struct reader *reader) {
    struct kv_log *log = reader->log;
    size_t len = reader->size < KV_FILE_HEADER_BYTES ? reader->size : KV_FILE_HEADER_BYTES;
    const char *header = len != 0 ? view(reader, 0, len) : NULL;

    if (header == NULL || memcmp(header, KV_FILE_HEADER, len) == 0) {
        log->end = len == KV_FILE_HEADER_BYTES ? KV_FILE_HEADER_BYTES : 0;
        return true;
    }
    if (len == KV_FILE_HEADER_BYTES && memcmp(header, KV_FILE_HEADER, KV_MAGIC_BYTES) == 0) {
        log->config->report(
            "%s: unknown version %" PRIu64 " at offset %d; this kv reads version %d", log->path,
            kv_load(header + KV_MAGIC_BYTES, 4), KV_MAGIC_BYTES, KV_VERSION);
    } else {
        log->config->report("%s: not a kv log: wrong magic at offset 0", log->path);
    }
    return false;
}

/* Replays records until one is bad. Returns the first offset at which another could begin. */
static int64_t replay_records(struct reader *reader) {
    struct kv_log *log = reader->log;

    for (;;) {
        const char *record = view(reader, log->end, KV_RECORD_HEADER_BYTES);
        uint64_t len;

        if (record == NULL || !kv_record_check_header(record, log->end, &len)) {
            return log->end + 1;
        }
        if (len > (uint64_t)reader->size) {
            return reader->size;
        }
        len += KV_RECORD_HEADER_BYTES;
        record = view(reader, log->end, len);
        if (record == NULL || !kv_record_replay(record, log->end, &reader->txn)) {
            return log->end + (int64_t)len;
        }
        kv_txn_commit(&reader->txn);
        log->last_start = log->end;
        log->end += (int64_t)len;
    }
}

/* A crash tears only the last record. If another was begun after it, the bad one was once whole. */
static bool has_record_from(struct reader *reader, int64_t offset) {
    const char *header;
    uint64_t len;

    for (; (header = view(reader, offset, KV_RECORD_HEADER_BYTES)) != NULL; offset++) {
        if (kv_record_check_header(header, offset, &len)) {
            return true;
        }
    }
    return false;
}

/* The length of the tail, without the zeros that were written ahead. */
static int64_t count_torn_bytes(struct reader *reader) {
    int64_t start = reader->log->end, end = start;
    const char *byte;

    for (int64_t at = start; (byte = view(reader, at, 1)) != NULL; at++) {
        end = *byte != 0 ? at + 1 : end;
    }
    return end - start;
}

static bool read_file(struct reader *reader) {
    struct kv_log *log = reader->log;
    int64_t n_torn;

    if (!read_file_header(reader)) {
        return false;
    }
    if (log->end != 0 && has_record_from(reader, replay_records(reader))) {
        log->config->report("%s: corrupt record at offset %" PRId64
                            ", with more records after it; the file is left as it is",
                            log->path, log->end);
        return false;
    }
    n_torn = count_torn_bytes(reader);
    if (reader->error != 0) {
        log->config->report("cannot read %s at offset %" PRId64 ": %s", log->path,
                            reader->window_at + (int64_t)reader->window.len,
                            strerror(reader->error));
        return false;
    }
    if (n_torn != 0) {
        log->config->report("%s: cutting a torn tail of %" PRId64 " bytes at offset %" PRId64,
                            log->path, n_torn, log->end);
    }
    return true;
}

static void free_reader(void *arg) {
    struct reader *reader = arg;

    kv_txn_abort(&reader->txn);
    kv_buffer_free(&reader->window);
}

bool kv_recover(struct kv_log *log) {
    struct reader reader = {.log = log, .txn = kv_txn_begin(log->store)};
    struct stat status;
    bool is_good;

    if (xtc_aio_fstat(log->fd, &status) != XTC_OK ||
        xtc_defer_push(free_reader, &reader) != XTC_OK) {
        log->config->report("cannot read %s: %s", log->path, xtc_last_error());
        return false;
    }
    reader.size = status.st_size;
    is_good = read_file(&reader);
    xtc_defer_pop(1);
    return is_good;
}
