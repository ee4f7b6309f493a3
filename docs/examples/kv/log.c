/*
 * A record is written only when all before it are whole, so a crash can damage the last alone.
 *
 * After a failed sync the kernel may have dropped the pages and forgotten the error, and another
 * sync would succeed without writing them. Such a file is "in doubt" and is never appended to
 * again: the store, which holds just what was acknowledged, is written to a new one. A start
 * cannot tell whether the file is in doubt, so it writes the last record again before its sync.
 *
 * A clean stop leaves two signs, by which the next start can tell damage to the last commit from a
 * tear: an empty record after it, the seal, and the size of the log in kv.log.size.
 *
 * The static functions that can fail return 0 or an errno.
 */
#include "docs/examples/kv/log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xtc_sim.h>

#include "docs/examples/kv/file.h"
#include "docs/examples/kv/parser.h"
#include "docs/examples/kv/record.h"
#include "docs/examples/kv/recover.h"

enum {
    /* The size of a compacted log's records, and of the buffer that is kept between commits. */
    CHUNK_BYTES = 1 << 20,
    ZEROS_BYTES = 256 << 10,
    /* A log is compacted at twice the size that it would then have, plus one of these. */
    START_SLACK_BYTES = 64 << 10,
    RUNNING_SLACK_BYTES = 16 << 20,
    /* On a full disk it is compacted at five quarters of that size, plus this. */
    FULL_SLACK_BYTES = 1 << 10,
    /* The most that the log grows between two looks at the disk's free room. */
    CHECK_BYTES = 4 << 20,
    SMALL_BYTES = 2000,
    SIZE_TEXT_BYTES = 24,
};

/* A simulation may shrink these sizes, so that a short run gets past them many times. */
static int64_t or_small(int64_t bytes) {
    return XTC_SIM_BUGGIFY("kv.small_log") ? SMALL_BYTES : bytes;
}

/* Writes the record that has been built at `*end`, and moves that past it. */
static int write_record(struct kv_log *log, int fd, int64_t *end) {
    int error;

    kv_record_end(&log->record, *end);
    error = kv_write_all(fd, log->record.data, log->record.len, *end);
    *end += (int64_t)log->record.len;
    log->record.len = 0;
    kv_buffer_trim(&log->record, 2 * (size_t)CHUNK_BYTES);
    return error;
}

/* Removes whatever follows the last record. */
static int cut_tail(struct kv_log *log) {
    int error = kv_errno_of(xtc_aio_truncate(log->fd, log->end));

    error = error != 0 ? error : -xtc_aio_fsync(log->fd);
    log->zeroed_end = log->end;
    log->is_in_doubt |= error != 0;
    return error;
}

static bool is_lack_of_room(int error) {
    return error == ENOSPC || error == EDQUOT || error == EFBIG;
}

/* ---- Compaction ---- */

/* The last record that it writes is empty, so the new log is sealed. */
static int write_store(struct kv_log *log, int64_t *end) {
    const struct kv_table *table = &log->store->table;
    const struct kv_entry *entry = kv_table_next(table, NULL);
    int error = kv_write_all(log->new_fd, KV_FILE_HEADER, KV_FILE_HEADER_BYTES, 0);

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
        kv_errno_of(xtc_aio_open(log->new_path, O_RDWR | O_CREAT | O_TRUNC, 0600, &log->new_fd));

    error = error != 0 ? error : write_store(log, &end);
    error = error != 0 ? error : -xtc_aio_fsync(log->new_fd);
    error = error != 0 ? error : kv_errno_of(xtc_aio_rename(log->new_path, log->path));
    if (error != 0) {
        kv_close_file(&log->new_fd);
        xtc_aio_unlink(log->new_path);
        return error;
    }
    kv_close_file(&log->fd);
    log->fd = log->new_fd;
    log->new_fd = -1;
    log->end = log->last_start = log->zeroed_end = end;
    log->is_sealed = true;
    log->lacks_room = false;
    log->retry_end = log->check_end = 0;
    error = kv_errno_of(xtc_aio_sync_dir(log->config->dir));
    log->is_in_doubt = error != 0;
    return error;
}

static int64_t compacted_size(const struct kv_log *log) {
    return (int64_t)(log->store->n_bytes + log->store->table.count * KV_CHANGE_HEADER_BYTES);
}

static void compact_past(struct kv_log *log, int64_t slack) {
    int64_t needed = compacted_size(log);
    int error;

    if (log->end < 2 * needed + or_small(slack) || log->end < log->retry_end) {
        return;
    }
    if ((error = rewrite(log)) != 0) {
        log->lacks_room = is_lack_of_room(error);
        log->config->report("cannot compact %s: %s", log->path, strerror(error));
        log->retry_end = log->lacks_room ? 0 : log->end + or_small(RUNNING_SLACK_BYTES);
    }
}

/*
 * Compacts early, before appends use up the room that a compaction needs. Returns whether it did.
 * A failure is expected while the disk is full, and is not reported.
 */
static bool compact_for_room(struct kv_log *log) {
    int64_t needed = compacted_size(log), least_gain = needed / 4 + FULL_SLACK_BYTES;

    if (log->end < needed + least_gain || log->end < log->retry_end) {
        return false;
    }
    if (log->zeroed_end > log->end) {
        cut_tail(log);
    }
    log->retry_end = log->end + least_gain;
    return rewrite(log) == 0;
}

/* The disk is nearly full once it has room for less than two compacted logs and the zeros. */
static void check_room(struct kv_log *log) {
    int64_t spare =
        log->config->free_bytes(log->config->dir) - 2 * compacted_size(log) - ZEROS_BYTES;

    log->lacks_room = spare < 0;
    log->check_end = log->end + (spare / 4 < CHECK_BYTES ? spare / 4 : CHECK_BYTES);
}

void kv_log_compact_if_due(struct kv_log *log) {
    if (!log->lacks_room && log->end >= log->check_end && log->config->free_bytes != NULL) {
        check_room(log);
    }
    if (log->lacks_room) {
        compact_for_room(log);
    } else {
        compact_past(log, RUNNING_SLACK_BYTES);
    }
}

/* ---- Appending ---- */

/*
 * A sync is much faster when the file's size and blocks have not changed, so records overwrite
 * zeros. A lack of room for those is an early warning that the disk is nearly full.
 */
static void write_zeros_after(struct kv_log *log, int64_t end) {
    size_t len = (size_t)or_small(ZEROS_BYTES);

    memset(kv_buffer_reserve(&log->record, len), 0, len);
    log->lacks_room |= is_lack_of_room(kv_write_all(log->fd, log->record.data, len, end));
    log->zeroed_end = end + (int64_t)len;
}

static int append_once(struct kv_log *log, const struct kv_table *changes) {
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
    log->is_sealed = false;
    return 0;
}

int kv_log_append(struct kv_log *log, const struct kv_table *changes) {
    int error = append_once(log, changes);

    if (is_lack_of_room(error)) {
        log->lacks_room = true;
        log->retry_end = 0;
        if (!log->is_in_doubt && compact_for_room(log)) {
            return append_once(log, changes);
        }
        log->retry_end = 0; /* the next append that fits shows that room has been freed */
    }
    return error;
}

/* ---- The size at a clean stop ---- */

/* Only a size that matches the log's counts for anything, so this file needs no sync. */
static void write_stop_size(struct kv_log *log) {
    char text[SIZE_TEXT_BYTES];
    int len = snprintf(text, sizeof text, "%" PRId64 "\n", log->end);

    if (xtc_aio_open(log->size_path, O_WRONLY | O_CREAT | O_TRUNC, 0600, &log->new_fd) == XTC_OK) {
        kv_write_all(log->new_fd, text, (size_t)len, 0);
        kv_close_file(&log->new_fd);
    }
}

static int64_t read_stop_size(struct kv_log *log) {
    char text[SIZE_TEXT_BYTES];
    int64_t size;
    int len = 0;

    if (xtc_aio_open(log->size_path, O_RDONLY, 0, &log->new_fd) == XTC_OK) {
        len = xtc_aio_pread(log->new_fd, text, sizeof text, 0);
        kv_close_file(&log->new_fd);
    }
    if (len <= 0 || text[len - 1] != '\n' ||
        !kv_parse_integer((struct kv_bytes){text, (size_t)len - 1}, &size)) {
        return -1;
    }
    return size;
}

/* This comes before the log is changed, and a sync of the directory follows. */
static int remove_stop_size(const struct kv_log *log) {
    int error = kv_errno_of(xtc_aio_unlink(log->size_path));

    return error != ENOENT ? error : 0;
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

        error = n > 0 ? kv_write_all(log->fd, chunk, (size_t)n, at) : n < 0 ? -n : EIO;
        at += n;
    }
    return error;
}

static int open_file(struct kv_log *log, const struct kv_config *config, struct kv_store *store) {
    *log = (struct kv_log){.config = config, .store = store, .fd = -1, .new_fd = -1};
    if (!name_file(log->path, config->dir, "kv.log") ||
        !name_file(log->new_path, config->dir, "kv.log.new") ||
        !name_file(log->size_path, config->dir, "kv.log.size")) {
        return ENAMETOOLONG;
    }
    log->stop_size = read_stop_size(log);
    return kv_errno_of(xtc_aio_open(log->path, O_RDWR, 0, &log->fd));
}

bool kv_log_open(struct kv_log *log, const struct kv_config *config, struct kv_store *store) {
    int error = open_file(log, config, store);

    if (error == ENOENT) {
        kv_report_if_shrunk(log, 0);
    } else if (!check(log, "open", error) || !kv_recover(log)) {
        return false;
    }
    if (!check(log, "remove the size file of", remove_stop_size(log))) {
        return false;
    }
    if (log->end == 0) {
        return check(log, "create", rewrite(log));
    }
    xtc_aio_unlink(log->new_path);
    compact_past(log, START_SLACK_BYTES);
    /* The last run may have died before a sync. What was read must be safe before it is shown. */
    return check(log, "write", write_last_again(log)) && check(log, "sync", cut_tail(log)) &&
           check(log, "sync the directory of", kv_errno_of(xtc_aio_sync_dir(config->dir)));
}

bool kv_log_open_to_repair(struct kv_log *log, const struct kv_config *config,
                           struct kv_store *store) {
    return check(log, "open", open_file(log, config, store));
}

bool kv_log_replace(struct kv_log *log) {
    if (!check(log, "replace", rewrite(log))) {
        return false;
    }
    write_stop_size(log);
    return true;
}

/* The log is whole without a seal, so one that does not fit is simply cut off again. */
static int seal(struct kv_log *log) {
    int64_t end = log->end;

    kv_record_begin(&log->record);
    if (!log->is_sealed && write_record(log, log->fd, &end) == 0) {
        log->end = end;
    }
    return cut_tail(log);
}

bool kv_log_finish(struct kv_log *log) {
    if (!check(log, "sync", log->is_in_doubt ? rewrite(log) : seal(log))) {
        return false;
    }
    write_stop_size(log);
    return true;
}

void kv_log_close(struct kv_log *log) {
    kv_close_file(&log->fd);
    kv_close_file(&log->new_fd);
    kv_buffer_free(&log->record);
}
