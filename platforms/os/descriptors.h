/*
 * Making descriptors, and the calls on them that Linux does better than POSIX. A new descriptor is
 * close-on-exec, and is never 0, 1 or 2: what is printed to a closed stream would end up in it.
 */
#ifndef XTC_PLATFORMS_OS_DESCRIPTORS_H
#define XTC_PLATFORMS_OS_DESCRIPTORS_H

#include <stdio.h>

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

struct pollfd;
struct stat;

enum { XTC__FIRST_OWN_FD = 3 };

/*
 * Opens /dev/null on each of 0, 1 and 2 that is closed. Call it before anything that makes a
 * descriptor, other than the functions here. It keeps errno, and is safe in a signal handler.
 */
void xtc__os_reserve_stdio(void);

/*
 * Moves a new descriptor that is 0, 1 or 2 all the same, because there is no /dev/null or another
 * thread has just closed that number. It passes -1 through, and closes `fd` if it fails.
 */
int xtc__os_above_stdio(int fd);

/* These four are as open(), socket(), accept() and fsync(): -1 sets errno. No socket blocks. */
int xtc__os_open(const char *path, int flags, unsigned mode);
int xtc__os_socket(int domain, int type);
int xtc__os_accept(int listener);
int xtc__os_sync(int fd, bool data_only);

/* As fopen() for reading. */
FILE *xtc__os_open_stream(const char *path);

/* Whether `fd` is open on the file that fstat() once described so. closefrom() can end that. */
bool xtc__os_is_same_file(int fd, const struct stat *file);

/* Whether it is a pipe, a socket or anything else that cannot seek. */
bool xtc__os_is_stream(int fd);

/* Whether a write to it could raise SIGPIPE or SIGXFSZ. */
bool xtc__os_write_may_signal(int fd);

/* Discards a SIGPIPE or a SIGXFSZ that a write of this thread raised while it was blocked. */
void xtc__os_drop_write_signals(void);

/* After ENOTCONN: whether a connect was still under way, for which Linux gives EAGAIN. */
bool xtc__os_was_connecting(int fd);

/* poll() in nanoseconds. Returns its count or a negative errno. */
int xtc__os_poll(struct pollfd *fds, size_t count, int64_t timeout_ns);

/* A descriptor, `in`, that any thread can make readable. */
struct xtc__doorbell {
    int in, out;
};

int xtc__doorbell_open(struct xtc__doorbell *doorbell);          /* 0 or an errno */
void xtc__doorbell_signal(const struct xtc__doorbell *doorbell); /* errno is kept */
void xtc__doorbell_clear(const struct xtc__doorbell *doorbell);
void xtc__doorbell_close(const struct xtc__doorbell *doorbell);

XTC_END_DECLS

#endif
