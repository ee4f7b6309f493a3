#include "tools/xtc/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "platforms/os/os.h"
#include "tools/xtc/command.h"
#include "tools/xtc/sockets.h"
#include "tools/xtc/text/options.h"

#define HOW_TO_TURN_ON "start it with XTC_ADMIN=1, or have it call xtc_admin_start()"

static char last_error[1024];

int connection_fail(int exit_code, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(last_error, sizeof last_error, format, arguments);
    va_end(arguments);
    return exit_code;
}

const char *connection_error(void) {
    return last_error;
}

static int dial_short(struct connection *connection, const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int errnum = 0;

    memcpy(address.sun_path, path, strlen(path));
    if ((connection->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) < 0) {
        return errno;
    }
    if (connect(connection->fd, (const struct sockaddr *)&address, sizeof address) != 0) {
        errnum = errno;
        (void)close(connection->fd);
        connection->fd = -1;
    }
    return errnum;
}

/*
 * Connects to the socket at `path`, and returns 0 or an errno. It does not block, so a stopped
 * program with a full listen queue cannot hang the command.
 */
static int dial(struct connection *connection, const char *path) {
    char alias[32];
    int file, errnum;

    if (strlen(path) < sizeof(struct sockaddr_un){0}.sun_path) {
        return dial_short(connection, path);
    }
    /*
     * With /proc/PID/root in front, a path may be too long for a socket address. Such a socket is
     * reached through a descriptor, whose path is short.
     */
    if ((file = open(path, O_PATH | O_CLOEXEC)) < 0) {
        return errno;
    }
    (void)snprintf(alias, sizeof alias, "/proc/self/fd/%d", file);
    errnum = dial_short(connection, alias);
    (void)close(file);
    return errnum;
}

static int fail_silent(const struct connection *connection) {
    return connection_fail(EXIT_UNREACHABLE, "%s does not answer; is it stopped, or in a debugger?",
                           connection->who);
}

static int fail_to_dial(const struct connection *connection, const char *path, int errnum) {
    switch (errnum) {
    case ENOENT:
    case ECONNREFUSED:
        return connection_fail(
            EXIT_UNREACHABLE,
            "no admin socket is on at %s.\nTo see into a program, " HOW_TO_TURN_ON
            ".\nIf its socket is elsewhere, give that path in place of the pid.",
            path);
    case EACCES:
        return connection_fail(EXIT_UNREACHABLE,
                               "%s is another user's; run xtc as that user, or as root",
                               connection->who);
    case EAGAIN:
        return fail_silent(connection);
    default:
        return connection_fail(EXIT_UNREACHABLE, "cannot connect to %s: %s", path,
                               strerror(errnum));
    }
}

/*
 * Whether the connected socket belongs to the program `pid`. The peer's uid is the one that made
 * the socket, which may be root if the program has changed its user since. The peer's pid is 0 if
 * it is in a pid namespace that we cannot see, or if the system does not report it.
 */
static bool is_of_program(int fd, int pid, const struct socket_search *search) {
    uint32_t uid = 0;
    int peer = 0;

    return xtc__os_peer(fd, &uid, &peer) == 0 && (uid == search->uid || uid == 0) &&
           (peer == pid || (peer == 0 && !search->is_in_proc));
}

/*
 * Connects to the first socket found that is the program's. Returns 0, or the errno that best
 * explains why there is none.
 */
static int dial_any(struct connection *connection, int pid, const struct socket_search *search) {
    int errnum = geteuid() == 0 || geteuid() == search->uid ? ENOENT : EACCES;

    for (size_t i = 0; i < search->found.gl_pathc; i++) {
        int result = dial(connection, search->found.gl_pathv[i]);

        if (result == 0 && is_of_program(connection->fd, pid, search)) {
            return 0;
        }
        if (result == 0) {
            (void)close(connection->fd);
            connection->fd = -1;
        }
        errnum = result == 0 || result == ECONNREFUSED || result == ENOENT ? errnum : result;
    }
    return errnum;
}

static int open_by_pid(struct connection *connection, int pid) {
    struct socket_search search;
    int errnum;

    (void)snprintf(connection->who, sizeof connection->who, "program %d", pid);
    if (!sockets_of(pid, &search)) {
        return connection_fail(
            EXIT_UNREACHABLE, "no program has the pid %d; `xtc ls` lists those that can be reached",
            pid);
    }
    errnum = dial_any(connection, pid, &search);
    globfree(&search.found);
    return errnum == 0 ? EXIT_OK : fail_to_dial(connection, search.usual, errnum);
}

int connection_open(struct connection *connection, const char *target) {
    uint64_t pid;
    int errnum;

    connection->fd = -1;
    if (options_to_uint(target, &pid) && pid > 0 && pid <= INT_MAX) {
        return open_by_pid(connection, (int)pid);
    }
    (void)snprintf(connection->who, sizeof connection->who, "the program at %s", target);
    errnum = dial(connection, target);
    return errnum == 0 ? EXIT_OK : fail_to_dial(connection, target, errnum);
}

/*
 * A program that refuses us sends its reason and hangs up. So a broken connection is not an error
 * here, and the caller goes on to read that reason.
 */
int connection_ask(struct connection *connection, enum xtc__wire_op op, uint64_t first,
                   uint64_t second) {
    uint8_t bytes[XTC__WIRE_REQUEST_BYTES];

    xtc__wire_write_request(&(struct xtc__wire_request){op, {first, second}}, bytes);
    if (send(connection->fd, bytes, sizeof bytes, MSG_NOSIGNAL) < 0 && errno != EPIPE &&
        errno != ECONNRESET) {
        return connection_fail(EXIT_UNREACHABLE, "cannot write to %s: %s", connection->who,
                               strerror(errno));
    }
    return EXIT_OK;
}

static int fill(struct connection *connection, size_t wanted) {
    if (connection->start + wanted > sizeof connection->buffer) {
        connection->end -= connection->start;
        memmove(connection->buffer, connection->buffer + connection->start, connection->end);
        connection->start = 0;
    }
    while (connection->end - connection->start < wanted) {
        ssize_t n = read(connection->fd, connection->buffer + connection->end,
                         sizeof connection->buffer - connection->end);

        if (n > 0) {
            connection->end += (size_t)n;
        } else if (n == 0 || errno != EAGAIN) {
            return connection_fail(EXIT_UNREACHABLE, "%s has ended, or has closed the connection",
                                   connection->who);
        } else if (poll(&(struct pollfd){.fd = connection->fd, .events = POLLIN}, 1,
                        connection->timeout_ms) == 0) {
            return fail_silent(connection);
        }
    }
    return EXIT_OK;
}

int connection_read(struct connection *connection, int *type, struct xtc__wire *body) {
    int code = fill(connection, XTC__WIRE_HEAD_BYTES);
    size_t bytes =
        code == EXIT_OK ? xtc__wire_read_head(connection->buffer + connection->start, type) : 0;

    if (bytes > XTC__WIRE_BODY_MAX) {
        return connection_fail(EXIT_FAILED, "%s does not speak libxtc's admin protocol",
                               connection->who);
    }
    code = code == EXIT_OK ? fill(connection, XTC__WIRE_HEAD_BYTES + bytes) : code;
    if (code == EXIT_OK) {
        uint8_t *at = connection->buffer + connection->start + XTC__WIRE_HEAD_BYTES;

        *body = (struct xtc__wire){at, at + bytes, true};
        connection->start += XTC__WIRE_HEAD_BYTES + bytes;
    }
    return code;
}
