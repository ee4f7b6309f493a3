/*
 * A buffered file that takes its path only when it is complete. Until then it has a hidden name
 * beside that path. Its first error is kept, and every later write does nothing.
 */
#ifndef XTC_INSPECT_PERFDATA_FILE_H
#define XTC_INSPECT_PERFDATA_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Larger than any record, whose size has 16 bits. */
enum { XTC__PD_BUFFER_BYTES = 256 << 10 };

struct xtc__pd_file {
    int errnum;
    int fd;
    int folder_fd; /* so that a chdir() changes nothing */
    bool replaces;
    char *name;
    char draft_name[48];
    uint64_t n_flushed;
    size_t n_buffered;
    uint8_t buffer[XTC__PD_BUFFER_BYTES];
};

/* As openat(), but close-on-exec, and never 0, 1 or 2. A new file is its owner's alone. */
int xtc__pd_open(int folder_fd, const char *path, int flags);

/* 0 or an errno, as is the result of the finish. */
int xtc__pd_file_open(struct xtc__pd_file *file, const char *path);

/* Writes `head` over the file's first bytes and puts it in place; or, after an error, removes it.
 */
int xtc__pd_file_finish(struct xtc__pd_file *file, const uint8_t *head, size_t head_bytes);

void xtc__pd_file_flush(struct xtc__pd_file *file);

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
