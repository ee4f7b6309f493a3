#include "inspect/perfdata/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PD_DRAFT_TRIES = 1000 };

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

/* A link is followed, and only a regular file is replaced: never /dev/null or a pipe. */
static int pd_file_locate(struct xtc__pd_file *file, const char *path) {
    struct stat status;
    char *slash;

    file->replaces = stat(path, &status) == 0;
    if (file->replaces ? !S_ISREG(status.st_mode) : errno != ENOENT || path[0] == '\0') {
        return !file->replaces ? errno : S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    }
    file->name = file->replaces ? realpath(path, NULL) : strdup(path);
    if (file->name == NULL) {
        return errno;
    }
    slash = strrchr(file->name, '/');
    if (slash != NULL) {
        *slash = '\0';
    }
    path = slash == NULL ? "." : slash == file->name ? "/" : file->name;
    file->folder_fd = xtc__pd_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
    if (slash != NULL) {
        memmove(file->name, slash + 1, strlen(slash + 1) + 1);
    }
    return file->folder_fd < 0 ? errno : file->name[0] == '\0' ? EISDIR : 0;
}

static int pd_file_make_draft(struct xtc__pd_file *file) {
    for (int n = 0; n < PD_DRAFT_TRIES; n++) {
        (void)snprintf(file->draft_name, sizeof file->draft_name, ".perfdata-%ld-%d.part",
                       (long)getpid(), n);
        file->fd = xtc__pd_open(file->folder_fd, file->draft_name, O_WRONLY | O_CREAT | O_EXCL);
        if (file->fd >= 0 || errno != EEXIST) {
            return file->fd >= 0 ? 0 : errno;
        }
    }
    return EEXIST;
}

static void pd_file_release(struct xtc__pd_file *file) {
    if (file->folder_fd >= 0) {
        (void)close(file->folder_fd);
    }
    free(file->name);
}

int xtc__pd_file_open(struct xtc__pd_file *file, const char *path) {
    int errnum;

    file->folder_fd = -1;
    if ((errnum = pd_file_locate(file, path)) != 0 || (errnum = pd_file_make_draft(file)) != 0) {
        pd_file_release(file);
    }
    return errnum;
}

static void pd_file_write(struct xtc__pd_file *file, const uint8_t *bytes, size_t count,
                          uint64_t offset) {
    while (count != 0 && file->errnum == 0) {
        ssize_t n = pwrite(file->fd, bytes, count, (off_t)offset);

        if (n > 0) {
            bytes += n;
            count -= (size_t)n;
            offset += (uint64_t)n;
        } else if (n == 0 || errno != EINTR) {
            file->errnum = n == 0 ? EIO : errno;
        }
    }
}

void xtc__pd_file_flush(struct xtc__pd_file *file) {
    pd_file_write(file, file->buffer, file->n_buffered, file->n_flushed);
    file->n_flushed += file->n_buffered;
    file->n_buffered = 0;
}

int xtc__pd_file_finish(struct xtc__pd_file *file, const uint8_t *head, size_t head_bytes) {
    xtc__pd_file_flush(file);
    pd_file_write(file, head, head_bytes, 0);
    /* Otherwise a power cut could lose both files. A first one is not worth the wait. */
    if (file->errnum == 0 && file->replaces && fsync(file->fd) != 0) {
        file->errnum = errno;
    }
    if (close(file->fd) != 0 && errno != EINTR) {
        xtc__pd_file_fail(file, errno);
    }
    if (file->errnum == 0 &&
        renameat(file->folder_fd, file->draft_name, file->folder_fd, file->name) != 0) {
        file->errnum = errno;
    }
    if (file->errnum != 0) {
        (void)unlinkat(file->folder_fd, file->draft_name, 0);
    }
    pd_file_release(file);
    return file->errnum;
}
