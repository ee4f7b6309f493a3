/*
 * A record is written only when all before it are whole, so a crash can damage the last alone.
 *
 * After a failed sync the kernel may have dropped the pages and forgotten the error, and another
 * sync would succeed without writing them. Such a file is "in doubt" and is never appended to
 * again: the store, which holds just what was acknowledged, is written to a new one. A start
 * cannot tell whether the file is in doubt, so it writes the last record again before its sync.
 */
#include "docs/examples/kv/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <xtc_sim.h>

#include "docs/examples/kv/record.h"
#include "docs/examples/kv/recover.h"

enum {
    MAX_WRITE_BYTES = 1 << 30,
    /* The size of a compacted log's records, and of the buffer that is kept between commits. */
    CHUNK_BYTES = 1 << 20,
    ZEROS_BYTES = 256 << 10,
    /* A log is compacted at twice the size that it would then have, plus one of these. */
    START_SLACK_BYTES = 64 << 10,
    RUNNING_SLACK_BYTES = 16 << 20,
    SMALL_BYTES = 2000,
};

/* A simulation may shrink these sizes, so that a short run gets past them many times. */
static int64_t or_small(int64_t bytes) {
    return XTC_SIM_BUGGIFY("kv.small_log") ? SMALL_BYTES : bytes;
}

/* These helpers return 0 or an errno. */
static int errno_of(int rc) {
    return rc == XTC_OK ? 0 : xtc_last_errno() != 0 ? xtc_last_errno() : EIO;
}

static int write_all(int fd, const char *data, size_t len, int64_t offset) {
    for (size_t done = 0; done < len;) {
        size_t part = len - done < MAX_WRITE_BYTES ? len - done : MAX_WRITE_BYTES;
        int n = xtc_aio_pwrite(fd, data + done, (uint32_t)part, offset + (int64_t)done);

        if (n <= 0) {
            return n < 0 ? -n : EIO;
        }
        done += (size_t)n;
    }
    return 0;
}

/* Writes the record that has been built at `*end`, and moves that past it. */
static int write_record(struct kv_log *log, int fd, int64_t *end) {
    int error;

    kv_record_end(&log->record, *end);
    error = write_all(fd, log->record.data, log->record.len, *end);
    *end += (int64_t)log->record.len;
    log->record.len = 0;
    kv_buffer_trim(&log->record, 2 * (size_t)CHUNK_BYTES);
    return error;
}

static void close_file(int *fd) {
    if (*fd >= 0) {
        xtc_aio_close(*fd);
        *fd = -1;
    }
}

/* ---- Compaction ---- */

/* It ends with an empty record, so that damage to old data never looks like a torn tail. */
static int write_store(struct kv_log *log, int64_t *end) {
    const struct kv_table *table = &log->store->table;
    const struct kv_entry *entry = kv_table_next(table, NULL);
    int error = write_all(log->new_fd, KV_FILE_HEADER, KV_FILE_HEADER_BYTES, 0);

    *end = KV_FILE_HEADER_BYTES;
    for (bool is_last = false; error == 0 && !is_last;) {
        is_last = entry == NULL;
        kv_record_begin(&log->record);
        for (; entry != NULL && log->record.len < CHUNK_BYTES;
             entry = kv_table_next(table, entry)) {
            kv_record_add(&log->record, entry);
        }
        error = write_record(log, log->new_fd, end);
    }
    return error;
}

/* Wherever a crash comes, the log's name is that of a whole file: the old or the new. */
static int rewrite(struct kv_log *log) {
    int64_t end = 0;
    int error =
        errno_of(xtc_aio_open(log->new_path, O_RDWR | O_CREAT | O_TRUNC, 0600, &log->new_fd));

    error = error != 0 ? error : write_store(log, &end);
    error = error != 0 ? error : -xtc_aio_fsync(log->new_fd);
    error = error != 0 ? error : errno_of(xtc_aio_rename(log->new_path, log->path));
    if (error != 0) {
        close_file(&log->new_fd);
        xtc_aio_unlink(log->new_path);
        return error;
    }
    close_file(&log->fd);
    log->fd = log->new_fd;
    log->new_fd = -1;
    log->end = log->last_start = log->zeroed_end = end;
    log->retry_end = 0;
    error = errno_of(xtc_aio_sync_dir(log->config->dir));
    log->is_in_doubt = error != 0;
    return error;
}

static void compact_past(struct kv_log *log, int64_t slack) {
    const struct kv_store *store = log->store;
    int64_t needed = (int64_t)(store->n_bytes + store->table.count * KV_CHANGE_HEADER_BYTES);
    int error;

    if (log->end < 2 * needed + or_small(slack) || log->end < log->retry_end) {
        return;
    }
    if ((error = rewrite(log)) != 0) {
        log->config->report("cannot compact %s: %s", log->path, strerror(error));
        log->retry_end = log->end + or_small(RUNNING_SLACK_BYTES);
    }
}

void kv_log_compact_if_due(struct kv_log *log) {
    compact_past(log, RUNNING_SLACK_BYTES);
}

/* ---- Appending ---- */

/*
 * A sync is much faster when the file's size and blocks have not changed, so records overwrite
 * zeros. If there is no room for those, the records that follow will find out for themselves.
 */
static void write_zeros_after(struct kv_log *log, int64_t end) {
    size_t len = (size_t)or_small(ZEROS_BYTES);

    memset(kv_buffer_reserve(&log->record, len), 0, len);
    write_all(log->fd, log->record.data, len, end);
    log->zeroed_end = end + (int64_t)len;
}

/* Removes whatever follows the last record. */
static int cut_tail(struct kv_log *log) {
    int error = errno_of(xtc_aio_truncate(log->fd, log->end));

    error = error != 0 ? error : -xtc_aio_fsync(log->fd);
    log->zeroed_end = log->end;
    log->is_in_doubt |= error != 0;
    return error;
}

int kv_log_append(struct kv_log *log, const struct kv_table *changes) {
    int error = log->is_in_doubt ? rewrite(log) : 0;
    int64_t end = log->end;

    if (error != 0) {
        return error;
    }
    kv_record_begin(&log->record);
    for (struct kv_entry *entry = NULL; (entry = kv_table_next(changes, entry)) != NULL;) {
        kv_record_add(&log->record, entry);
    }
    error = write_record(log, log->fd, &end);
    if (error == 0 && log->config->syncs) {
        if (end > log->zeroed_end) {
            write_zeros_after(log, end);
        }
        error = -xtc_aio_fdatasync(log->fd);
        log->is_in_doubt = error != 0;
    }
    if (error != 0) {
        cut_tail(log); /* so that a restart does not bring back what was refused */
        return error;
    }
    log->end = end;
    return 0;
}

/* ---- Opening and closing ---- */

static bool check(const struct kv_log *log, const char *verb, int error) {
    if (error != 0) {
        log->config->report("cannot %s %s: %s", verb, log->path, strerror(error));
    }
    return error == 0;
}

static bool name_file(char path[PATH_MAX], const char *dir, const char *name) {
    return snprintf(path, PATH_MAX, "%s/%s", dir, name) < PATH_MAX;
}

static int write_last_again(struct kv_log *log) {
    char *chunk = kv_buffer_reserve(&log->record, CHUNK_BYTES);
    int error = 0;

    for (int64_t at = log->last_start; error == 0 && at < log->end;) {
        int64_t len = log->end - at < CHUNK_BYTES ? log->end - at : CHUNK_BYTES;
        int n = xtc_aio_pread(log->fd, chunk, (uint32_t)len, at);

        error = n > 0 ? write_all(log->fd, chunk, (size_t)n, at) : n < 0 ? -n : EIO;
        at += n;
    }
    return error;
}

bool kv_log_open(struct kv_log *log, const struct kv_config *config, struct kv_store *store) {
    int error;

    *log = (struct kv_log){.config = config, .store = store, .fd = -1, .new_fd = -1};
    if (!name_file(log->path, config->dir, "kv.log") ||
        !name_file(log->new_path, config->dir, "kv.log.new")) {
        return check(log, "open", ENAMETOOLONG);
    }
    error = errno_of(xtc_aio_open(log->path, O_RDWR, 0, &log->fd));
    if (error != ENOENT && (!check(log, "open", error) || !kv_recover(log))) {
        return false;
    }
    if (log->end == 0) {
        return check(log, "create", rewrite(log));
    }
    xtc_aio_unlink(log->new_path);
    compact_past(log, START_SLACK_BYTES);
    /* The last run may have died before a sync. What was read must be safe before it is shown. */
    return check(log, "write", write_last_again(log)) && check(log, "sync", cut_tail(log)) &&
           check(log, "sync the directory of", errno_of(xtc_aio_sync_dir(config->dir)));
}

bool kv_log_finish(struct kv_log *log) {
    return check(log, "sync", log->is_in_doubt ? rewrite(log) : cut_tail(log));
}

void kv_log_close(struct kv_log *log) {
    close_file(&log->fd);
    close_file(&log->new_fd);
    kv_buffer_free(&log->record);
}
