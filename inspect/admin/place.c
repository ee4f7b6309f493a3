#include "inspect/admin/place.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <xtc_admin.h>

#include "inspect/admin/wire.h"
#include "platforms/descriptors.h"
#include "platforms/os.h"
#include "xtc/base/error.h"

int xtc__place_choose(const char *call, const char *given, char path[XTC__PLACE_PATH_MAX + 1]) {
    const char *directory = xtc__os_setting(XTC__WIRE_DIRECTORY_VARIABLE);
    char usual[32], named[2 * XTC__PLACE_PATH_MAX], here[PATH_MAX] = "";

    if (given == NULL) {
        (void)snprintf(usual, sizeof usual, XTC__WIRE_DIRECTORY_FORMAT, (unsigned)geteuid());
        (void)snprintf(named, sizeof named, XTC__WIRE_SOCKET_FORMAT,
                       directory != NULL ? directory : usual, (int)getpid());
        given = named;
    }
    if (given[0] == '\0') {
        return xtc__fail(XTC_E_INVAL, call, "the path is empty");
    }
    if (given[0] != '/' && getcwd(here, sizeof here) == NULL) {
        return xtc__fail_now(XTC_E_IO, errno, call, "cannot find the working directory");
    }
    if (snprintf(path, XTC__PLACE_PATH_MAX + 1, "%s%s%s", here, here[0] != '\0' ? "/" : "", given) >
        XTC__PLACE_PATH_MAX) {
        return xtc__fail_now(XTC_E_RANGE, 0, call,
                             "a socket's whole path has at most %d bytes, unlike %s...",
                             XTC__PLACE_PATH_MAX, path);
    }
    return XTC_OK;
}

static int place_secure_directory(const char *call, const char *path) {
    char directory[XTC__PLACE_PATH_MAX + 1];
    size_t length = (size_t)(strrchr(path, '/') - path);
    struct stat found;
    const char *fault;

    while (length > 0 && path[length - 1] == '/') { /* or lstat() would follow a link */
        length--;
    }
    (void)snprintf(directory, sizeof directory, "%.*s", length != 0 ? (int)length : 1, path);
    if ((mkdir(directory, 0700) != 0 && errno != EEXIST) || lstat(directory, &found) != 0) {
        return xtc__fail_now(XTC_E_IO, errno, call, "cannot make the directory %s", directory);
    }
    fault = !S_ISDIR(found.st_mode)      ? "is a link, or no directory"
            : found.st_uid != geteuid()  ? "is another user's"
            : (found.st_mode & 077) != 0 ? "is open to others"
                                         : NULL;
    return fault == NULL
               ? XTC_OK
               : xtc__fail_now(XTC_E_INVAL, 0, call,
                               "%s %s; the socket needs a directory of mode 700, which %s may name",
                               directory, fault, XTC__WIRE_DIRECTORY_VARIABLE);
}

static int place_socket(void) {
    return xtc__os_socket(AF_UNIX, SOCK_STREAM);
}

static bool place_is_stale(const struct sockaddr_un *address) {
    struct stat found;
    int fd = lstat(address->sun_path, &found) == 0 && S_ISSOCK(found.st_mode) ? place_socket() : -1;
    bool is_stale = fd >= 0 &&
                    connect(fd, (const struct sockaddr *)address, sizeof *address) != 0 &&
                    errno == ECONNREFUSED;

    if (fd >= 0) {
        (void)close(fd);
    }
    return is_stale;
}

int xtc__place_listen(const char *call, const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int rc = place_secure_directory(call, path);
    int fd, errnum;

    if (rc != XTC_OK) {
        return rc;
    }
    memcpy(address.sun_path, path, strlen(path) + 1);
    if (place_is_stale(&address)) {
        (void)unlink(path);
    }
    if ((fd = place_socket()) < 0) {
        return xtc__fail_now(XTC_E_RESOURCE, errno, call, "cannot make a socket");
    }
    if (bind(fd, (const struct sockaddr *)&address, sizeof address) != 0) {
        errnum = errno;
    } else if (chmod(path, 0600) == 0 && listen(fd, XTC_ADMIN_CLIENTS_MAX) == 0) {
        return fd;
    } else {
        errnum = errno;
        (void)unlink(path);
    }
    (void)close(fd);
    return errnum == EADDRINUSE
               ? xtc__fail_now(XTC_E_INVAL, 0, call, "%s is a live socket, or another kind of file",
                               path)
               : xtc__fail_now(XTC_E_IO, errnum, call, "cannot listen at %s", path);
}
