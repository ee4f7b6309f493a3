/* Opening files, and keeping the numbers of stdin, stdout and stderr from being reused. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "platforms/os/cancel.h"
#include "platforms/os/descriptors.h"

/*
 * Opens /dev/null in place of a closed standard stream. It is opened for the opposite direction, so
 * a read of stdin or a write to stdout still fails with EBADF. It is inherited across exec, as the
 * standard streams are.
 */
static void stdio_open_placeholder(int number) {
    int fd = open("/dev/null", number == STDIN_FILENO ? O_WRONLY : O_RDONLY);

    if (fd >= XTC__FIRST_OWN_FD) { /* the number was in use after all */
        (void)close(fd);
    }
}

/* Marks the closed descriptors with POLLNVAL. Returns a positive number if there may be any. */
static int stdio_find_closed(struct pollfd streams[XTC__FIRST_OWN_FD]) {
#ifdef __APPLE__ /* whose poll() skips an entry that asks for no event */
    for (int number = 0; number < XTC__FIRST_OWN_FD; number++) {
        streams[number].revents = fcntl(number, F_GETFD) < 0 ? POLLNVAL : 0;
    }
    return 1;
#else
    return poll(streams, XTC__FIRST_OWN_FD, 0);
#endif
}

void xtc__os_reserve_stdio(void) {
    XTC_HOLD_OFF_CANCEL;
    struct pollfd streams[] = {{.fd = STDIN_FILENO}, {.fd = STDOUT_FILENO}, {.fd = STDERR_FILENO}};
    int saved_errno = errno;

    if (stdio_find_closed(streams) > 0) {
        for (int number = 0; number < XTC__FIRST_OWN_FD; number++) {
            if ((streams[number].revents & POLLNVAL) != 0) {
                stdio_open_placeholder(number);
            }
        }
    }
    errno = saved_errno;
}

/*
 * This runs before main(). Otherwise, if stderr is closed, a file that the program opens could get
 * its number and receive the library's reports.
 */
__attribute__((constructor)) static void stdio_reserve_at_load(void) {
    xtc__os_reserve_stdio();
}

int xtc__os_above_stdio(int fd) {
    int moved;
    int errnum;

    if (XTC_LIKELY(fd < 0 || fd >= XTC__FIRST_OWN_FD)) {
        return fd;
    }
    moved = fcntl(fd, F_DUPFD_CLOEXEC, XTC__FIRST_OWN_FD);
    errnum = errno == EINVAL ? EMFILE : errno; /* EINVAL: the limit allows no number that high */
    (void)close(fd);
    errno = errnum;
    return moved;
}

int xtc__os_open(const char *path, int flags, unsigned mode) {
    xtc__os_reserve_stdio();
    return xtc__os_above_stdio(open(path, flags | O_CLOEXEC, mode));
}

FILE *xtc__os_open_stream(const char *path) {
    int fd = xtc__os_open(path, O_RDONLY, 0);
    FILE *stream = fd >= 0 ? fdopen(fd, "r") : NULL;

    if (fd >= 0 && stream == NULL) {
        (void)close(fd);
        errno = ENOMEM;
    }
    return stream;
}

bool xtc__os_is_same_file(int fd, const struct stat *file) {
    struct stat now;

    return fstat(fd, &now) == 0 && now.st_dev == file->st_dev && now.st_ino == file->st_ino;
}

bool xtc__os_has_no_input(int fd) {
#ifdef __sun /* where any ioctl() on a socket takes the error that the next read should get */
    (void)fd;
    return false;
#else
    int n_bytes = -1;

    return ioctl(fd, FIONREAD, &n_bytes) == 0 && n_bytes == 0;
#endif
}
