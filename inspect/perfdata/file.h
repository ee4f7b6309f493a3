/* A buffered file. Its first error is kept, and every later write does nothing. */
#ifndef XTC_INSPECT_PERFDATA_FILE_H
#define XTC_INSPECT_PERFDATA_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Larger than any record, whose size has 16 bits. */
enum { XTC__PD_BUFFER_BYTES = 256 << 10 };

/* Start it with `fd`, and the rest zeroed. */
struct xtc__pd_file {
    int errnum;
    int fd;
    uint64_t n_flushed;
    size_t n_buffered;
    uint8_t buffer[XTC__PD_BUFFER_BYTES];
};

/* As openat(), but close-on-exec, and never 0, 1 or 2. A new file is its owner's alone. */
int xtc__pd_open(int folder_fd, const char *path, int flags);

/* All of `bytes`. 0 or an errno. */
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

/* The next `bytes` of the file, all of which the caller fills. */
static inline uint8_t *xtc__pd_file_append(struct xtc__pd_file *file, size_t bytes) {
    if (bytes > XTC__PD_BUFFER_BYTES - file->n_buffered) {
        xtc__pd_file_flush(file);
    }
    file->n_buffered += bytes;
    return file->buffer + file->n_buffered - bytes;
}

#endif
