#include "inspect/admin/place.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <xtc_admin.h>

#include "inspect/admin/wire.h"
#include "platforms/os/descriptors.h"
#include "xtc/base/error.h"
#include "xtc/base/setting.h"

/* How many programs that have the same pid, in different namespaces, may share a directory. */
enum { PLACE_SAME_PID_MAX = 1000 };

/* Room for a place's path with any of the suffixes that this file adds. */
enum { PLACE_NAME_BYTES = XTC__PLACE_PATH_MAX + 32 };

#define PLACE_NEST ".d"
#define PLACE_NESTED_NAME "socket"

void xtc__place_choose_usual(struct xtc__place *out) {
    uid_t uid = geteuid();
    char directory[32];

    *out = (struct xtc__place){
        .kind = uid == 0 ? XTC__PLACE_NESTED : XTC__PLACE_BY_PID, .owner = uid, .listener = -1};
    (void)snprintf(directory, sizeof directory, XTC__WIRE_DIRECTORY_FORMAT, (unsigned)uid);
    (void)snprintf(out->wanted, sizeof out->wanted, XTC__WIRE_SOCKET_FORMAT, directory,
                   (int)getpid());
}

int xtc__place_choose(const char *call, const char *given, struct xtc__place *out) {
    char directory[PATH_MAX], by_pid[PATH_MAX + 32], here[PATH_MAX] = "";

    xtc__place_choose_usual(out);
    if (given != NULL) {
        out->kind = XTC__PLACE_GIVEN;
    } else if (xtc__setting_path(XTC__WIRE_DIRECTORY_VARIABLE, NULL, directory)) {
        (void)snprintf(by_pid, sizeof by_pid, XTC__WIRE_SOCKET_FORMAT, directory, (int)getpid());
        out->kind = XTC__PLACE_BY_PID;
        given = by_pid;
    } else {
        return XTC_OK;
    }
    if (given[0] == '\0') {
        return xtc__fail(XTC_E_INVAL, call, "the path is empty");
    }
    if (given[0] != '/' && getcwd(here, sizeof here) == NULL) {
        return xtc__fail_now(XTC_E_IO, errno, call, "cannot find the working directory");
    }
    return snprintf(out->wanted, sizeof out->wanted, "%s%s%s", here, here[0] != '\0' ? "/" : "",
                    given) <= XTC__PLACE_PATH_MAX
               ? XTC_OK
               : xtc__fail_now(XTC_E_RANGE, 0, call,
                               "a socket's whole path has at most %d bytes, unlike %s...",
                               XTC__PLACE_PATH_MAX, out->wanted);
}

static const char *place_last_name(const char *path) {
    return strrchr(path, '/') + 1;
}

static void place_directory_of(const char *path, char directory[PLACE_NAME_BYTES]) {
    size_t length = (size_t)(strrchr(path, '/') - path);

    /* Trailing slashes are dropped, because they would make lstat() follow a symbolic link. */
    while (length > 0 && path[length - 1] == '/') {
        length--;
    }
    (void)snprintf(directory, PLACE_NAME_BYTES, "%.*s", length != 0 ? (int)length : 1, path);
}

static bool place_is_same(const struct stat *one, const struct stat *other) {
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

static int place_secure_directory(const char *call, const char *directory) {
    struct stat found;
    const char *fault;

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

/* Whether nobody is listening at `path`. */
static bool place_is_dead(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = xtc__os_socket(AF_UNIX, SOCK_STREAM);
    bool is_dead;

    memcpy(address.sun_path, path, strlen(path) + 1);
    is_dead = fd >= 0 && connect(fd, (const struct sockaddr *)&address, sizeof address) != 0 &&
              (errno == ECONNREFUSED || errno == ENOENT);
    if (fd >= 0) {
        (void)close(fd);
    }
    return is_dead;
}

/* Removes the socket at `path`, and its inner directory if any, unless somebody listens there. */
static void place_clear(const char *path, enum xtc__place_kind kind) {
    char inner[PLACE_NAME_BYTES];
    struct stat found;

    if (lstat(path, &found) != 0 ||
        !(S_ISSOCK(found.st_mode) || (S_ISLNK(found.st_mode) && kind == XTC__PLACE_NESTED)) ||
        !place_is_dead(path)) {
        return;
    }
    (void)unlink(path);
    if (S_ISLNK(found.st_mode)) {
        (void)snprintf(inner, sizeof inner, "%s" PLACE_NEST "/" PLACE_NESTED_NAME, path);
        (void)unlink(inner);
        *strrchr(inner, '/') = '\0';
        (void)rmdir(inner);
    }
}

/*
 * Removes the sockets of dead programs from a directory. A program that is killed leaves its socket
 * behind, and so does the parent in daemon().
 */
static void place_sweep(const char *directory, enum xtc__place_kind kind) {
    DIR *listing = opendir(directory);

    for (struct dirent *entry; listing != NULL && (entry = readdir(listing)) != NULL;) {
        char path[XTC__PLACE_PATH_MAX + 1], *rest;
        long pid = strtol(entry->d_name, &rest, 10);

        /*
         * The pid may belong to another namespace, so only a failed connection proves that a socket
         * is dead. Checking the pid first just spares most live programs that connection.
         */
        if (pid > 0 && pid <= INT_MAX && strcmp(rest + strspn(rest, "-0123456789"), ".sock") == 0 &&
            kill((pid_t)pid, 0) != 0 && errno == ESRCH &&
            snprintf(path, sizeof path, "%s/%s", directory, entry->d_name) <= XTC__PLACE_PATH_MAX) {
            place_clear(path, kind);
        }
    }
    if (listing != NULL) {
        (void)closedir(listing);
    }
}

/* Opens the place, with its socket at `path`. Returns 0 or an errno. */
static int place_listen(struct xtc__place *place, const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char directory[PLACE_NAME_BYTES];
    int fd = xtc__os_socket(AF_UNIX, SOCK_STREAM);
    bool is_bound;
    int errnum;

    if (fd < 0) {
        return errno;
    }
    place_directory_of(path, directory);
    memcpy(address.sun_path, path, strlen(path) + 1);
    is_bound = bind(fd, (const struct sockaddr *)&address, sizeof address) == 0;
    if (is_bound && listen(fd, XTC_ADMIN_CLIENTS_MAX) == 0 && chmod(path, 0600) == 0 &&
        lstat(path, &place->file) == 0 &&
        (place->folder_fd = xtc__os_open(directory, O_RDONLY | O_DIRECTORY, 0)) >= 0) {
        place->listener = fd;
        (void)fstat(fd, &place->listener_file);
        (void)fstat(place->folder_fd, &place->folder_file);
        return 0;
    }
    errnum = errno;
    if (is_bound) {
        (void)unlink(path);
    }
    (void)close(fd);
    return errnum;
}

/*
 * Opens a place of the kind XTC__PLACE_NESTED. Returns 0 or an errno. The link is made last,
 * because another program would remove a link that does not yet lead to a live socket.
 */
static int place_listen_nested(struct xtc__place *place) {
    char nest[PLACE_NAME_BYTES], inner[PLACE_NAME_BYTES];
    int errnum;

    (void)snprintf(nest, sizeof nest, "%s" PLACE_NEST, place->path);
    (void)snprintf(inner, sizeof inner, "%s" PLACE_NEST "/" PLACE_NESTED_NAME, place->path);
    if (mkdir(nest, 0700) != 0) {
        return errno;
    }
    errnum = chmod(nest, 0733) == 0 ? place_listen(place, inner) : errno;
    if (errnum == 0 && symlink(inner + (place_last_name(nest) - nest), place->path) != 0) {
        errnum = errno;
        xtc__place_close(place);
        (void)unlink(inner);
    }
    if (errnum != 0) {
        (void)rmdir(nest);
    }
    return errnum;
}

/*
 * Tries to open the place under one of its possible names: `wanted` for number 1, and otherwise
 * PID-NUMBER.sock. Returns 0 or an errno, which is EADDRINUSE if the name is taken.
 */
static int place_try(struct xtc__place *place, int number) {
    int stem_length = (int)(strlen(place->wanted) - strlen(".sock"));
    int errnum;

    if (number == 1) {
        memcpy(place->path, place->wanted, sizeof place->path);
    } else if (snprintf(place->path, sizeof place->path, "%.*s-%d.sock", stem_length, place->wanted,
                        number) > XTC__PLACE_PATH_MAX) {
        return ENAMETOOLONG;
    }
    place_clear(place->path, place->kind);
    errnum = place->kind == XTC__PLACE_NESTED ? place_listen_nested(place)
                                              : place_listen(place, place->path);
    return errnum == EEXIST ? EADDRINUSE : errnum;
}

int xtc__place_open(const char *call, struct xtc__place *place) {
    int n_names = place->kind == XTC__PLACE_GIVEN ? 1 : PLACE_SAME_PID_MAX;
    char directory[PLACE_NAME_BYTES];
    int rc, errnum = EADDRINUSE;

    place_directory_of(place->wanted, directory);
    if ((rc = place_secure_directory(call, directory)) != XTC_OK) {
        return rc;
    }
    if (place->kind != XTC__PLACE_GIVEN) {
        place_sweep(directory, place->kind);
    }
    for (int number = 1; number <= n_names && errnum == EADDRINUSE; number++) {
        errnum = place_try(place, number);
    }
    if (errnum == EADDRINUSE) {
        return xtc__fail_now(XTC_E_INVAL, 0, call, "%s is a live socket, or another kind of file",
                             place->wanted);
    }
    return errnum == 0
               ? XTC_OK
               : xtc__fail_now(errnum == EMFILE || errnum == ENFILE ? XTC_E_RESOURCE : XTC_E_IO,
                               errnum, call, "cannot listen at %s", place->path);
}

static const char *place_socket_name(const struct xtc__place *place) {
    return place->kind == XTC__PLACE_NESTED ? PLACE_NESTED_NAME : place_last_name(place->path);
}

/*
 * Checks that `name`, relative to the socket's directory, exists and is `file`, unless that is
 * NULL. Returns 0 if so, ENOENT if it is missing or is another file, or some other errno.
 */
static int place_check(const struct xtc__place *place, const char *name, const struct stat *file) {
    struct stat found;

    if (fstatat(place->folder_fd, name, &found, AT_SYMLINK_NOFOLLOW) != 0) {
        return errno;
    }
    return file == NULL || place_is_same(&found, file) ? 0 : ENOENT;
}

/* False if the program has closed the folder's descriptor, whose number may now be another file. */
static bool place_has_folder(const struct xtc__place *place) {
    return place->listener >= 0 && xtc__os_is_same_file(place->folder_fd, &place->folder_file);
}

bool xtc__place_is_open(const struct xtc__place *place) {
    return place->listener >= 0 && xtc__os_is_same_file(place->listener, &place->listener_file);
}

bool xtc__place_is_gone(const struct xtc__place *place) {
    char link_name[PLACE_NAME_BYTES];

    if (!xtc__place_is_open(place)) {
        return true;
    }
    (void)snprintf(link_name, sizeof link_name, "../%s", place_last_name(place->path));
    return place_check(place, place_socket_name(place), &place->file) == ENOENT ||
           (place->kind == XTC__PLACE_NESTED && place_check(place, link_name, NULL) == ENOENT);
}

int xtc__place_make_scratch(const struct xtc__place *place) {
    char name[PLACE_NAME_BYTES];
    int fd;

    if (!place_has_folder(place)) {
        return -1;
    }
    (void)snprintf(name, sizeof name, "%s.perf", place_socket_name(place));
    fd = openat(place->folder_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    (void)unlinkat(place->folder_fd, name, 0);
    return xtc__os_above_stdio(fd);
}

/*
 * Each name is checked to be ours before it is removed. If somebody had deleted our file, another
 * program may have taken the name since.
 */
void xtc__place_remove(const struct xtc__place *place) {
    char name[PLACE_NAME_BYTES];
    struct stat nest;

    if (!place_has_folder(place)) {
        return;
    }
    if (place_check(place, place_socket_name(place), &place->file) == 0) {
        (void)unlinkat(place->folder_fd, place_socket_name(place), 0);
    }
    (void)snprintf(name, sizeof name, "../%s" PLACE_NEST, place_last_name(place->path));
    if (place->kind == XTC__PLACE_NESTED && fstat(place->folder_fd, &nest) == 0 &&
        place_check(place, name, &nest) == 0) {
        char *ending = name + strlen(name) - strlen(PLACE_NEST);

        *ending = '\0';
        (void)unlinkat(place->folder_fd, name, 0);
        *ending = PLACE_NEST[0];
        (void)unlinkat(place->folder_fd, name, AT_REMOVEDIR);
    }
}

void xtc__place_close(struct xtc__place *place) {
    if (xtc__place_is_open(place)) {
        (void)close(place->listener);
    }
    if (place_has_folder(place)) {
        (void)close(place->folder_fd);
    }
    place->listener = -1;
}
