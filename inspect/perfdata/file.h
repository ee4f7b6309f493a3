/* A buffered output file. It remembers its first error, after which writes do nothing. */
#ifndef XTC_INSPECT_PERFDATA_FILE_H
#define XTC_INSPECT_PERFDATA_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The buffer is larger than any record, because a record's size has only 16 bits. */
enum { XTC__PD_BUFFER_BYTES = 256 << 10 };

/* To initialise one, zero it and set `fd`. */
struct xtc__pd_file {
    int errnum;
    int fd;
    uint64_t n_flushed;
    size_t n_buffered;
    uint8_t buffer[XTC__PD_BUFFER_BYTES];
};

/*
 * Like openat(), but the descriptor is close-on-exec and is never 0, 1 or 2. A new file gets mode
 * 600.
 */
int xtc__pd_open(int folder_fd, const char *path, int flags);

/* Writes all `count` bytes at `offset`. Returns 0 or an errno. */
int xtc__pd_write_at(int fd, const void *bytes, size_t count, uint64_t offset);

void xtc__pd_file_add(struct xtc__pd_file *file, const uint8_t *bytes, size_t count);
void xtc__pd_file_flush(struct xtc__pd_file *file);

/* Flushes, and then changes bytes that were added before. */
void xtc__pd_file_overwrite(struct xtc__pd_file *file, uint64_t offset, const uint8_t *bytes,
                            size_t count);

static inline void xtc__pd_file_fail(struct xtc__pd_file *file, int errnum) {
    file->errnum = file->errnum != 0 ? file->errnum : errnum;
}

static inline uint64_t xtc__pd_file_size(const struct xtc__pd_file *file) {
    return file->n_flushed + file->n_buffered;
}

/* Appends `bytes` bytes to the file, and returns their address. The caller must fill them all. */
static inline uint8_t *xtc__pd_file_append(struct xtc__pd_file *file, size_t bytes) {
    if (bytes > XTC__PD_BUFFER_BYTES - file->n_buffered) {
        xtc__pd_file_flush(file);
    }
    file->n_buffered += bytes;
    return file->buffer + file->n_buffered - bytes;
}

#endif
