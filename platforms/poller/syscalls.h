/*
 * Every system call that the library makes on a user's socket or file. They are in a table so that
 * a simulation can replace them (xtc/base/seam.h).
 *
 * Each returns a negative errno on failure, so that callers need not read errno, which is
 * unreliable in a fiber that may migrate. The socket calls never block and never raise SIGPIPE. New
 * descriptors are close-on-exec. The only cancellation points are the calls on files, and a `poll`
 * that waits.
 */
#ifndef XTC_PLATFORMS_POLLER_SYSCALLS_H
#define XTC_PLATFORMS_POLLER_SYSCALLS_H

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "platforms/poller/poller.h"

/* Flags of open() that not every system has. One that is missing is 0, and so is never set. */
#ifdef O_DIRECT
#define XTC_O_DIRECT O_DIRECT
#else
#define XTC_O_DIRECT 0
#endif
#ifdef O_PATH
#define XTC_O_PATH O_PATH
#else
#define XTC_O_PATH 0
#endif
#ifdef O_TMPFILE
#define XTC_O_TMPFILE (O_TMPFILE & ~O_DIRECTORY)
#else
#define XTC_O_TMPFILE 0
#endif

/* The field of a struct stat that POSIX calls st_atim, st_mtim or st_ctim. */
#ifdef __APPLE__
#define XTC_STAT_TIME(letter) st_##letter##timespec
#else
#define XTC_STAT_TIME(letter) st_##letter##tim
#endif

XTC_BEGIN_DECLS

/*
 * FreeBSD spreads connections over the listeners only with an option of its own. illumos has no
 * such option, so there the name is one that only a simulation accepts.
 */
enum { XTC__SO_MISSING = -1 };
#if defined(SO_REUSEPORT_LB)
#define XTC_SO_REUSEPORT SO_REUSEPORT_LB
#elif defined(SO_REUSEPORT)
#define XTC_SO_REUSEPORT SO_REUSEPORT
#else
#define XTC_SO_REUSEPORT XTC__SO_MISSING
#endif

/*
 * Call this on a pipe whose writers block SIGPIPE. macOS sends that signal to the whole process,
 * where another thread would take it, so there the pipe is told to raise none.
 */
static inline void xtc__quieten_pipe(int fd) {
#ifdef F_SETNOSIGPIPE
    (void)fcntl(fd, F_SETNOSIGPIPE, 1);
#else
    (void)fd;
#endif
}

struct xtc__address {
    struct sockaddr_storage storage;
    socklen_t len;
};

struct xtc__syscalls {
    int (*socket)(int domain, int type);
    int (*bind)(int fd, const struct xtc__address *address);
    int (*listen)(int fd, int backlog);
    int (*connect)(int fd, const struct xtc__address *address);
    int (*accept)(int fd);
    ssize_t (*recv)(int fd, void *buf, size_t cap);
    ssize_t (*send)(int fd, const void *buf, size_t len);
    ssize_t (*recvmsg)(int fd, struct msghdr *message);
    ssize_t (*sendmsg)(int fd, const struct msghdr *message);
    int (*shutdown)(int fd, int how);
    int (*set_option)(int fd, int level, int name, int value); /* for SO_LINGER, seconds */
    int (*take_error)(int fd);                                 /* 0, or minus the pending error */
    int (*get_type)(int fd);                                   /* SO_TYPE, such as SOCK_STREAM */
    int (*get_address)(int fd, bool of_peer, struct xtc__address *out);
    int (*set_nonblocking)(int fd);
    /*
     * Waits for `fd` to be ready, and returns XTC__READY_ bits. Returns 0 if the timeout passes, a
     * signal arrives or `doorbell` is signalled. `doorbell` may be NULL.
     */
    int (*poll)(int fd, uint32_t interest, const struct xtc__doorbell *doorbell,
                int64_t timeout_ns);
    int (*close)(int fd);
    bool (*write_may_signal)(int fd); /* whether a write could raise SIGPIPE or SIGXFSZ */

    /* The remaining calls may block. */

    /*
     * Looks up a host, and returns how many addresses it stored in `out`. They have no port. If it
     * finds none, it sets `*why` to a static string that gives the reason.
     */
    int (*resolve)(const char *host, int domain, struct xtc__address *out, int cap,
                   const char **why);
    int (*transfer)(const struct xtc__io_request *request); /* any of the six file operations */
    int (*open)(const char *path, int flags, unsigned mode);
    int (*rename)(const char *from, const char *to);
    int (*unlink)(const char *path);
    int (*mkdir)(const char *path, unsigned mode);
    int (*truncate)(int fd, int64_t size);
    int (*status)(int fd, struct stat *out);
    bool (*is_socket_file)(const char *path);
};

extern XTC_HIDDEN const struct xtc__syscalls xtc__real_syscalls;

XTC_END_DECLS

#endif
