/*
 * Records are written one at a time, over zeros or past the end of the file. So a crash leaves a
 * single unfinished record, which stops short or has whole sectors that are still zero. That is a
 * torn tail. Anything else is damage, may hold acknowledged writes, and is left to the operator.
 *
 * Some damage looks just like a tear, so even a torn tail is copied before it is cut.
 */
#include "docs/examples/kv/recover.h"

#include <inttypes.h>
#include <string.h>

#include "docs/examples/kv/reader.h"
#include "docs/examples/kv/record.h"

/* The smallest unit that a disk writes whole or not at all. */
enum { SECTOR_BYTES = 512 };

#define ADVICE                                                                                     \
    "; the file is left as it is. To keep a copy of it and salvage its intact records, run "       \
    "kv --repair --dir %s"

/* Sets `log->end` past a good header. False, with a report, for a file that is not ours to read. */
static bool read_file_header(struct kv_reader *reader) {
    struct kv_log *log = reader->log;
    size_t len = reader->size < KV_FILE_HEADER_BYTES ? reader->size : KV_FILE_HEADER_BYTES;
    const char *header = len != 0 ? kv_reader_view(reader, 0, len) : NULL;

    if (header == NULL || memcmp(header, KV_FILE_HEADER, len) == 0) {
        log->end = len == KV_FILE_HEADER_BYTES ? KV_FILE_HEADER_BYTES : 0;
        return reader->error == 0;
    }
    if (len == KV_FILE_HEADER_BYTES && memcmp(header, KV_FILE_HEADER, KV_MAGIC_BYTES) == 0) {
        log->config->report("%s: unknown version %" PRIu64
                            " at offset %d; this kv reads version %d" ADVICE,
                            log->path, kv_load(header + KV_MAGIC_BYTES, 4), KV_MAGIC_BYTES,
                            KV_VERSION, log->config->dir);
    } else {
        log->config->report("%s: not a kv log: wrong magic at offset 0" ADVICE, log->path,
                            log->config->dir);
    }
    return false;
}

/* Replays records until one is not intact. */
static void replay_records(struct kv_reader *reader) {
    struct kv_log *log = reader->log;
    const char *record;
    int64_t size;

    while ((record = kv_reader_record(reader, log->end, log->end, &size)) != NULL) {
        kv_record_replay(record, &reader->txn);
        kv_txn_commit(&reader->txn);
        log->is_sealed = size == KV_RECORD_HEADER_BYTES;
        log->last_start = log->is_sealed ? log->last_start : log->end;
        log->end += size;
    }
}

/* ---- Telling a tear from damage ---- */

static int64_t next_sector(int64_t offset) {
    return offset - offset % SECTOR_BYTES + SECTOR_BYTES;
}

/* Whether a sector that a write from `start` to `end` touched holds only zeros from `start` on. */
static bool has_unwritten_sector(struct kv_reader *reader, int64_t start, int64_t end) {
    for (int64_t at = start; at < end; at = next_sector(at)) {
        if (kv_reader_data_end(reader, at, next_sector(at)) == at) {
            return true;
        }
    }
    return false;
}

/* Checksums are no help here: they fail for a record that added or removed bytes have moved. */
static bool has_header_after(struct kv_reader *reader, int64_t offset) {
    const char *header;

    while ((header = kv_reader_view(reader, ++offset, KV_RECORD_HEADER_BYTES)) != NULL) {
        if (kv_record_size(header) != 0) {
            return true;
        }
    }
    return false;
}

/* Whether a crash could have left the bytes from `start` to `data_end`, which only zeros follow. */
static bool is_torn(struct kv_reader *reader, int64_t start, int64_t data_end) {
    const char *header = kv_reader_view(reader, start, KV_RECORD_HEADER_BYTES);
    int64_t end = start + KV_RECORD_HEADER_BYTES;
    bool is_unfinished;

    if (header != NULL && kv_record_check_header(header, start)) {
        end = start + kv_record_size(header);
        is_unfinished =
            data_end < end || (data_end == end && has_unwritten_sector(reader, start, end));
    } else if (has_unwritten_sector(reader, start, end)) {
        is_unfinished = true;
    } else {
        size_t len = data_end - start < KV_MARKER_BYTES ? data_end - start : KV_MARKER_BYTES;

        header = kv_reader_view(reader, start, len);
        is_unfinished = data_end < end && header != NULL && memcmp(header, KV_MARKER, len) == 0;
    }
    return is_unfinished && !has_header_after(reader, start);
}

/* Deals with whatever follows the last intact record. */
static bool read_tail(struct kv_reader *reader) {
    const struct kv_log *log = reader->log;
    int64_t data_end = kv_reader_data_end(reader, log->end, reader->size);
    /* If it has the length that a clean stop left, no crash has touched it since. */
    bool is_damaged = reader->size == log->stop_size
                          ? log->end != reader->size
                          : data_end != log->end && !is_torn(reader, log->end, data_end);
    char copy[PATH_MAX];

    if (reader->error != 0) {
        return false;
    }
    if (is_damaged) {
        log->config->report("%s: corrupt record at offset %" PRId64 ADVICE, log->path, log->end,
                            log->config->dir);
        return false;
    }
    if (data_end != log->end) {
        if (!kv_reader_keep(reader, log->end, data_end, "torn", copy)) {
            return false;
        }
        log->config->report("%s: cutting a torn tail of %" PRId64 " bytes at offset %" PRId64
                            "; they are kept in %s",
                            log->path, data_end - log->end, log->end, copy);
    }
    return true;
}

void kv_report_if_shrunk(const struct kv_log *log, int64_t size) {
    if (size < log->stop_size) {
        log->config->report("%s ends at offset %" PRId64 ", but had %" PRId64
                            " bytes when kv stopped; any writes in the rest are missing",
                            log->path, size, log->stop_size);
    }
}

static bool read_file(struct kv_reader *reader) {
    if (!read_file_header(reader)) {
        return false;
    }
    replay_records(reader);
    kv_report_if_shrunk(reader->log, reader->size);
    return reader->log->end == 0 || read_tail(reader);
}

bool kv_recover(struct kv_log *log) {
    return kv_reader_run(log, read_file);
}
