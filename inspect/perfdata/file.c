#include "inspect/perfdata/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The writer is also linked without the runtime, so it cannot call xtc__os_open(). */
int xtc__pd_open(int folder_fd, const char *path, int flags) {
    int fd = openat(folder_fd, path, flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
    int moved;

    if (fd < 0 || fd > STDERR_FILENO) {
        return fd;
    }
    moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    (void)close(fd);
    if (moved < 0) {
        if ((flags & O_EXCL) != 0) {
            (void)unlinkat(folder_fd, path, 0);
        }
        errno = EMFILE;
    }
    return moved;
}

int xtc__pd_write_at(int fd, const void *bytes, size_t count, uint64_t offset) {
    for (size_t done = 0; done < count;) {
        ssize_t n = pwrite(fd, (const uint8_t *)bytes + done, count - done, (off_t)(offset + done));

        if (n > 0) {
            done += (size_t)n;
        } else if (n == 0 || errno != EINTR) {
            return n == 0 ? EIO : errno;
        }
    }
    return 0;
}

void xtc__pd_file_flush(struct xtc__pd_file *file) {
    if (file->errnum == 0) {
        file->errnum = xtc__pd_write_at(file->fd, file->buffer, file->n_buffered, file->n_flushed);
    }
    file->n_flushed += file->n_buffered;
    file->n_buffered = 0;
}

void xtc__pd_file_add(struct xtc__pd_file *file, const uint8_t *bytes, size_t count) {
    for (size_t done = 0, part; done < count; done += part) {
        part = count - done < XTC__PD_BUFFER_BYTES ? count - done : XTC__PD_BUFFER_BYTES;
        memcpy(xtc__pd_file_append(file, part), bytes + done, part);
    }
}

void xtc__pd_file_overwrite(struct xtc__pd_file *file, uint64_t offset, const uint8_t *bytes,
                            size_t count) {
    xtc__pd_file_flush(file);
    if (file->errnum == 0) {
        file->errnum = xtc__pd_write_at(file->fd, bytes, count, offset);
    }
}
