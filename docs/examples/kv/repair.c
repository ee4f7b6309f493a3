/*
 * A record's checksums are keyed with its origin, the offset that it was written at. Where bytes
 * were added or removed, the records after them have moved, and their origin has to be found by
 * trying offsets. The intact records are then replayed in the order of their origins.
 */
#include "docs/examples/kv/repair.h"

#include <inttypes.h>
#include <stdlib.h>

#include "docs/examples/kv/reader.h"
#include "docs/examples/kv/record.h"

/* Origins are tried up to twice the size of the file, plus this. */
enum { EXTRA_SEARCH_BYTES = 16 << 20 };

struct place {
    int64_t offset, origin;
};

struct scan {
    struct kv_reader *reader;
    struct kv_buffer places; /* of the intact records */
    int64_t shift;           /* the offset of the last of those, less its origin */
    int64_t good_end;        /* the end of the last of those */
    bool is_damaged;
};

/* The size of the record at `offset`, if it is intact and has moved by `shift`. Otherwise 0. */
static int64_t intact_size(struct kv_reader *reader, int64_t offset, int64_t shift) {
    int64_t size;

    return kv_reader_record(reader, offset, offset - shift, &size) != NULL ? size : 0;
}

/* Tries the shifts nearest to the present one first, and takes the one that fits. */
static bool find_shift(struct scan *scan, int64_t offset, const char *record) {
    int64_t expected = offset - scan->shift;
    int64_t limit = 2 * scan->reader->size + EXTRA_SEARCH_BYTES;

    for (int64_t distance = 1; distance <= expected || expected + distance < limit; distance++) {
        for (int64_t origin = expected - distance; origin <= expected + distance;
             origin += 2 * distance) {
            if (origin > 0 && kv_record_check_header(record, origin) &&
                kv_record_check_body(record, origin)) {
                scan->shift = offset - origin;
                return true;
            }
        }
    }
    return false;
}

/*
 * How many bytes to pass over at a second file header. A value may itself be a log, whose records
 * are intact but are not this log's. But records that run on to the end of the file are its own,
 * and follow a repeated start.
 */
static int64_t size_of_inner_log(struct kv_reader *reader, int64_t start) {
    int64_t at = start + KV_FILE_HEADER_BYTES;

    for (int64_t size; (size = intact_size(reader, at, start)) != 0;) {
        at += size;
    }
    return kv_reader_data_end(reader, at, reader->size) != at ? at - start : KV_FILE_HEADER_BYTES;
}

/*
 * For an offset with no intact record at the present shift. Returns how many bytes to pass over,
 * or 0 if there is a record at another shift, which then becomes the present one.
 */
static int64_t examine(struct scan *scan, int64_t offset) {
    struct kv_reader *reader = scan->reader;
    const char *record;
    int64_t size;

    if (kv_reader_has_file_header(reader, offset)) {
        return scan->good_end != 0 ? size_of_inner_log(reader, offset) : KV_FILE_HEADER_BYTES;
    }
    record = kv_reader_view(reader, offset, KV_RECORD_HEADER_BYTES);
    size = record != NULL ? kv_record_size(record) : 0;
    if (size <= KV_RECORD_HEADER_BYTES || size > reader->size - offset) {
        return 1; /* not a record, or an empty one, which is not worth a search */
    }
    if (kv_record_check_header(record, offset - scan->shift)) {
        /* Its body is damaged. If that has also changed its length, the next begins elsewhere. */
        return intact_size(reader, offset + size, scan->shift) != 0 ? size : 1;
    }
    record = kv_reader_view(reader, offset, size);
    return record != NULL && kv_record_is_well_formed(record) && find_shift(scan, offset, record)
               ? 0
               : 1;
}

/* Notes that no intact record lies between the last one and `offset`. */
static void end_gap(struct scan *scan, int64_t offset) {
    const struct kv_log *log = scan->reader->log;

    if (offset != scan->good_end && scan->reader->error == 0) {
        log->config->report("%s: leaving out %" PRId64 " bytes at offset %" PRId64, log->path,
                            offset - scan->good_end, scan->good_end);
        scan->is_damaged = true;
    }
}

static void find_records(struct scan *scan) {
    struct kv_reader *reader = scan->reader;
    const struct kv_log *log = reader->log;
    int64_t last_shift = 0;

    scan->good_end = kv_reader_has_file_header(reader, 0) ? KV_FILE_HEADER_BYTES : 0;
    scan->is_damaged = scan->good_end == 0 && reader->size != 0;
    for (int64_t at = scan->good_end; at < reader->size && reader->error == 0;) {
        int64_t size = intact_size(reader, at, scan->shift);
        struct place place = {at, at - scan->shift};

        if (size == 0) {
            at += examine(scan, at);
            continue;
        }
        end_gap(scan, at);
        if (scan->shift != last_shift) {
            log->config->report("%s: the record at offset %" PRId64 " was written at %" PRId64,
                                log->path, place.offset, place.origin);
            last_shift = scan->shift;
            scan->is_damaged = true;
        }
        kv_buffer_append(&scan->places, &place, sizeof place);
        scan->good_end = at += size;
    }
    /* Unless kv stopped cleanly, zeros at the end are those that it writes ahead. */
    end_gap(scan, reader->size == log->stop_size
                      ? reader->size
                      : kv_reader_data_end(reader, scan->good_end, reader->size));
}

static int compare_origins(const void *a, const void *b) {
    const struct place *first = a, *second = b;

    return (first->origin > second->origin) - (first->origin < second->origin);
}

static bool replay(struct kv_reader *reader, struct place *places, size_t count) {
    if (count != 0) {
        qsort(places, count, sizeof *places, compare_origins);
    }
    for (size_t i = 0; i < count; i++) {
        int64_t size;
        const char *record = kv_reader_record(reader, places[i].offset, places[i].origin, &size);

        if (record == NULL) {
            reader->log->config->report("%s: the record at offset %" PRId64 " cannot be read again",
                                        reader->log->path, places[i].offset);
            return false;
        }
        kv_record_replay(record, &reader->txn);
        kv_txn_commit(&reader->txn);
    }
    return true;
}

static bool salvage(struct scan *scan) {
    struct kv_reader *reader = scan->reader;
    struct kv_log *log = reader->log;
    size_t count = scan->places.len / sizeof(struct place);
    char copy[PATH_MAX];

    if (!scan->is_damaged) {
        log->config->report("%s needs no repair", log->path);
        return true;
    }
    if (scan->good_end == 0) {
        log->config->report("%s has neither the header nor any record of a version %d log; it is "
                            "left as it is",
                            log->path, KV_VERSION);
        return false;
    }
    if (!replay(reader, (struct place *)scan->places.data, count) ||
        !kv_reader_keep(reader, 0, reader->size, "damaged", copy) || !kv_log_replace(log)) {
        return false;
    }
    log->config->report("%s: salvaged %zu keys from %zu records; the original is kept in %s",
                        log->path, log->store->table.count, count, copy);
    return true;
}

static bool repair_file(struct kv_reader *reader) {
    struct scan scan = {.reader = reader};
    bool is_done;

    find_records(&scan);
    is_done = reader->error == 0 && salvage(&scan);
    kv_buffer_free(&scan.places);
    return is_done;
}

bool kv_repair(const struct kv_config *config) {
    struct kv_store store = {.seed = config->seed};
    struct kv_log log;
    bool is_done;

    if (xtc_arwlock_create(&store.lock) != XTC_OK) {
        config->report("%s", xtc_last_error());
        return false;
    }
    is_done = kv_log_open_to_repair(&log, config, &store) && kv_reader_run(&log, repair_file);
    kv_log_close(&log);
    kv_store_clear(&store);
    xtc_arwlock_destroy(store.lock);
    return is_done;
}
