#include "tools/xtc/sockets.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "inspect/admin/wire.h"

static const char *chosen_directory(void) {
    const char *directory = getenv(XTC__WIRE_DIRECTORY_VARIABLE);

    return directory != NULL && directory[0] != '\0' ? directory : NULL;
}

/* Its effective uid, and its pid in its own namespace. Without /proc they are left as they are. */
static void read_status(int pid, unsigned *uid, int *own_pid) {
    char line[256], *rest;
    FILE *status;

    (void)snprintf(line, sizeof line, "/proc/%d/status", pid);
    status = fopen(line, "re");
    while (status != NULL && fgets(line, sizeof line, status) != NULL) {
        if (strncmp(line, "Uid:", 4) == 0) {
            (void)strtoul(line + 4, &rest, 10);
            *uid = (unsigned)strtoul(rest, NULL, 10);
        } else if (strncmp(line, "NSpid:", 6) == 0 && (rest = strrchr(line, '\t')) != NULL) {
            *own_pid = (int)strtol(rest, NULL, 10);
        }
    }
    if (status != NULL) {
        (void)fclose(status);
    }
}

bool sockets_of(int pid, struct socket_place *out) {
    const char *directory = chosen_directory();
    char usual[32];
    int own_pid = pid;

    if (kill(pid, 0) != 0 && errno == ESRCH) {
        return false;
    }
    out->uid = geteuid();
    read_status(pid, &out->uid, &own_pid);
    (void)snprintf(usual, sizeof usual, XTC__WIRE_DIRECTORY_FORMAT, out->uid);
    directory = directory != NULL ? directory : usual;
    (void)snprintf(out->usual, sizeof out->usual, XTC__WIRE_SOCKET_FORMAT, directory, pid);
    (void)snprintf(out->own, sizeof out->own, "/proc/%d/root" XTC__WIRE_SOCKET_FORMAT, pid,
                   directory, own_pid);
    return true;
}

void sockets_list(glob_t *out) {
    const char *directory = chosen_directory();
    char pattern[1024];
    size_t length = 0;

    if (directory == NULL) {
        length = (size_t)snprintf(pattern, sizeof pattern, XTC__WIRE_DIRECTORY_FORMAT,
                                  (unsigned)geteuid());
        if (geteuid() == 0) { /* root may reach every user's: the 0 becomes a wildcard */
            pattern[length - 1] = '*';
        }
    }
    for (; directory != NULL && *directory != '\0' && length < sizeof pattern / 2; directory++) {
        pattern[length++] = '\\';
        length -= *directory == '/';
        pattern[length++] = *directory;
    }
    memcpy(pattern + length, "/*.sock", sizeof "/*.sock");
    if (glob(pattern, 0, NULL, out) != 0) {
        out->gl_pathc = 0;
    }
}
