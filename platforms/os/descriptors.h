/*
 * Creating descriptors, and the calls on them that differ between Linux and other systems. A new
 * descriptor is close-on-exec. It is never 0, 1 or 2, because if the program has closed a standard
 * stream, what it prints to that stream would go to the new descriptor.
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
 * Opens /dev/null on each of 0, 1 and 2 that is closed. Call it before creating a descriptor in any
 * way other than through this header. It preserves errno, and is safe in a signal handler.
 */
void xtc__os_reserve_stdio(void);

/*
 * Returns `fd`, or moves it to a higher number if it is 0, 1 or 2. That can happen despite
 * xtc__os_reserve_stdio(), if there is no /dev/null or another thread has just closed the number.
 * An `fd` of -1 is returned unchanged. On failure it closes `fd` and returns -1.
 */
int xtc__os_above_stdio(int fd);

/*
 * These behave as open(), socket(), accept() and fsync(), and return -1 with errno set on failure.
 * The new sockets are non-blocking.
 */
int xtc__os_open(const char *path, int flags, unsigned mode);
int xtc__os_socket(int domain, int type);
int xtc__os_accept(int listener);
int xtc__os_sync(int fd, bool data_only);

/* Opens a file for reading, as fopen() does. */
FILE *xtc__os_open_stream(const char *path);

/*
 * Whether `fd` still refers to the file that an earlier fstat() described as `file`. The program
 * may have closed the descriptor since, with closefrom() for example.
 */
bool xtc__os_is_same_file(int fd, const struct stat *file);

/* Whether `fd` is known to have no bytes waiting. This has no effect on a later read. */
bool xtc__os_has_no_input(int fd);

/* Whether `fd` is a pipe, a socket or anything else that cannot seek. */
bool xtc__os_is_stream(int fd);

/* Whether a write to `fd` could raise SIGPIPE or SIGXFSZ. */
bool xtc__os_write_may_signal(int fd);

/* Discards a pending SIGPIPE or SIGXFSZ, which a write raised while this thread blocked it. */
void xtc__os_drop_write_signals(void);

/*
 * Call this after a socket call fails with ENOTCONN. It returns whether the cause was a connect
 * that had not finished. Linux reports that case as EAGAIN, so there it always returns false.
 */
bool xtc__os_was_connecting(int fd);

/* Like poll(), but with a timeout in nanoseconds. Returns the count, or a negative errno. */
int xtc__os_poll(struct pollfd *fds, size_t count, int64_t timeout_ns);

/*
 * A doorbell: a descriptor, `in`, that any thread can make readable by signalling the doorbell. On
 * Linux `in` and `out` are the same eventfd, and elsewhere they are the ends of a pipe.
 */
struct xtc__doorbell {
    int in, out;
};

int xtc__doorbell_open(struct xtc__doorbell *doorbell);          /* returns 0 or an errno */
void xtc__doorbell_signal(const struct xtc__doorbell *doorbell); /* preserves errno */
void xtc__doorbell_clear(const struct xtc__doorbell *doorbell);
void xtc__doorbell_close(const struct xtc__doorbell *doorbell);

XTC_END_DECLS

#endif
