/* The signals that a write can raise: SIGPIPE, and SIGXFSZ at the limit on a file's size. */
#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "platforms/os/descriptors.h"

bool xtc__os_is_stream(int fd) {
    return lseek(fd, 0, SEEK_CUR) < 0 && errno == ESPIPE;
}

bool xtc__os_write_may_signal(int fd) {
    struct rlimit size;

    return xtc__os_is_stream(fd) || getrlimit(RLIMIT_FSIZE, &size) != 0 ||
           size.rlim_cur != RLIM_INFINITY;
}

/* macOS sends these signals to the whole process, so they are never pending for one thread. */
void xtc__os_drop_write_signals(void) {
#ifndef __APPLE__
    sigset_t both;

    (void)sigemptyset(&both);
    (void)sigaddset(&both, SIGPIPE);
    (void)sigaddset(&both, SIGXFSZ);
    while (sigtimedwait(&both, NULL, &(struct timespec){0, 0}) > 0) {
    }
#endif
}
