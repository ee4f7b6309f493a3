#include "docs/examples/kv/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "docs/examples/kv/file.h"
#include "docs/examples/kv/record.h"

enum { READ_BYTES = 1 << 20 };

const char *kv_reader_view(struct kv_reader *reader, int64_t offset, uint64_t len) {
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

const char *kv_reader_record(struct kv_reader *reader, int64_t offset, int64_t origin,
                             int64_t *size) {
    const char *record = kv_reader_view(reader, offset, KV_RECORD_HEADER_BYTES);

    if (record == NULL || !kv_record_check_header(record, origin)) {
        return NULL;
    }
    *size = kv_record_size(record);
    record = kv_reader_view(reader, offset, *size);
    return record != NULL && kv_record_check_body(record, origin) ? record : NULL;
}

bool kv_reader_has_file_header(struct kv_reader *reader, int64_t offset) {
    const char *header = kv_reader_view(reader, offset, KV_FILE_HEADER_BYTES);

    return header != NULL && memcmp(header, KV_FILE_HEADER, KV_FILE_HEADER_BYTES) == 0;
}

int64_t kv_reader_data_end(struct kv_reader *reader, int64_t start, int64_t end) {
    /* Backwards, a window at a time, so that only the zeros are looked at. */
    for (end = end < reader->size ? end : reader->size; end > start;) {
        int64_t len = end - start < READ_BYTES ? end - start : READ_BYTES;
        const char *bytes = kv_reader_view(reader, end - len, len);

        if (bytes == NULL) {
            break;
        }
        for (; len > 0; len--, end--) {
            if (bytes[len - 1] != 0) {
                return end;
            }
        }
    }
    return start;
}

static int create_numbered(const struct kv_log *log, const char *kind, char *path, int *fd) {
    int error = EEXIST;

    for (int n = 1; error == EEXIST; n++) {
        error = snprintf(path, PATH_MAX, "%s.%s.%d", log->path, kind, n) < PATH_MAX
                    ? kv_errno_of(xtc_aio_open(path, O_WRONLY | O_CREAT | O_EXCL, 0600, fd))
                    : ENAMETOOLONG;
    }
    return error;
}

static int copy_out(struct kv_reader *reader, int64_t start, int64_t end, int fd) {
    int error = 0;

    for (int64_t at = start; error == 0 && at < end; at += READ_BYTES) {
        size_t len = end - at < READ_BYTES ? (size_t)(end - at) : READ_BYTES;
        const char *bytes = kv_reader_view(reader, at, len);

        error = bytes != NULL ? kv_write_all(fd, bytes, len, at - start) : reader->error;
    }
    return error != 0 ? error : -xtc_aio_fsync(fd);
}

bool kv_reader_keep(struct kv_reader *reader, int64_t start, int64_t end, const char *kind,
                    char path[PATH_MAX]) {
    struct kv_log *log = reader->log;
    int error = create_numbered(log, kind, path, &log->new_fd);

    if (error == 0) {
        error = copy_out(reader, start, end, log->new_fd);
        error = error != 0 ? error : kv_errno_of(xtc_aio_sync_dir(log->config->dir));
        kv_close_file(&log->new_fd);
        if (error != 0) {
            xtc_aio_unlink(path);
        }
    }
    if (error != 0 && reader->error == 0) {
        log->config->report("cannot copy %" PRId64 " bytes at offset %" PRId64
                            " of the log to %s: %s; the log is left as it is",
                            end - start, start, path, strerror(error));
    }
    return error == 0;
}

static void free_reader(void *arg) {
    struct kv_reader *reader = arg;

    kv_txn_abort(&reader->txn);
    kv_buffer_free(&reader->window);
}

bool kv_reader_run(struct kv_log *log, bool (*use)(struct kv_reader *reader)) {
    struct kv_reader reader = {.log = log, .txn = kv_txn_begin(log->store)};
    struct stat status;
    bool is_good;

    if (xtc_aio_fstat(log->fd, &status) != XTC_OK ||
        xtc_defer_push(free_reader, &reader) != XTC_OK) {
        log->config->report("cannot read %s: %s", log->path, xtc_last_error());
        return false;
    }
    reader.size = status.st_size;
    is_good = use(&reader) && reader.error == 0;
    if (reader.error != 0) {
        log->config->report("cannot read %s at offset %" PRId64 ": %s", log->path,
                            reader.window_at + (int64_t)reader.window.len, strerror(reader.error));
    }
    xtc_defer_pop(1);
    return is_good;
}
