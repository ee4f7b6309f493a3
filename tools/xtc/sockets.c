#include "tools/xtc/sockets.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "inspect/admin/wire.h"
#include "xtc/base/setting.h"

/*
 * Adds the files in `directory` that match the pattern `names`. The directory is taken literally.
 */
static void add_matches(glob_t *out, const char *directory, const char *names) {
    char pattern[2 * PATH_MAX];
    size_t length = 0;

    for (; *directory != '\0' && length < sizeof pattern - 64; directory++) {
        if (strchr("\\*?[", *directory) != NULL) {
            pattern[length++] = '\\';
        }
        pattern[length++] = *directory;
    }
    (void)snprintf(pattern + length, sizeof pattern - length, "/%s", names);
    (void)glob(pattern, out->gl_pathc != 0 ? GLOB_APPEND : 0, NULL, out);
}

/*
 * Reads a process's effective uid, and its pid in its own namespace. If /proc does not list it,
 * this returns false and changes neither.
 */
static bool read_status(int pid, unsigned *uid, int *own_pid) {
    char line[256], *rest;
    FILE *status;

    (void)snprintf(line, sizeof line, "/proc/%d/status", pid);
    if ((status = fopen(line, "re")) == NULL) {
        return false;
    }
    while (fgets(line, sizeof line, status) != NULL) {
        if (strncmp(line, "Uid:", 4) == 0) {
            (void)strtoul(line + 4, &rest, 10);
            *uid = (unsigned)strtoul(rest, NULL, 10);
        } else if (strncmp(line, "NSpid:", 6) == 0 && (rest = strrchr(line, '\t')) != NULL) {
            *own_pid = (int)strtol(rest, NULL, 10);
        }
    }
    (void)fclose(status);
    return true;
}

/* Reads the XTC_ADMIN_DIR that the program started with. Returns false unless that is absolute. */
static bool read_its_directory(int pid, char directory[PATH_MAX]) {
    static const char prefix[] = XTC__WIRE_DIRECTORY_VARIABLE "=";
    char *entry = NULL;
    size_t cap = 0;
    FILE *environment;

    (void)snprintf(directory, PATH_MAX, "/proc/%d/environ", pid);
    environment = fopen(directory, "re");
    directory[0] = '\0';
    while (environment != NULL && getdelim(&entry, &cap, '\0', environment) > 0) {
        if (strncmp(entry, prefix, sizeof prefix - 1) == 0) {
            struct xtc__setting value = xtc__setting_of(entry + sizeof prefix - 1);

            (void)snprintf(directory, PATH_MAX, "%.*s", value.length, value.text);
        }
    }
    free(entry);
    if (environment != NULL) {
        (void)fclose(environment);
    }
    return directory[0] == '/';
}

/*
 * Adds the program's possible sockets in `directory`. It searches both our view of the directory
 * and the program's, which differs in a container.
 */
static void search_directory(glob_t *out, const char *directory, int pid, int own_pid) {
    char inside[PATH_MAX + 32], plain[32], numbered[32];

    (void)snprintf(inside, sizeof inside, "/proc/%d/root%s", pid, directory);
    (void)snprintf(plain, sizeof plain, "%d.sock", own_pid);
    (void)snprintf(numbered, sizeof numbered, "%d-*.sock", own_pid);
    add_matches(out, directory, plain);
    add_matches(out, inside, plain);
    add_matches(out, directory, numbered);
    add_matches(out, inside, numbered);
}

bool sockets_of(int pid, struct socket_search *out) {
    char directory[PATH_MAX], usual[32];
    bool is_chosen = xtc__setting_path(XTC__WIRE_DIRECTORY_VARIABLE, NULL, directory);
    int own_pid = pid;

    if (kill(pid, 0) != 0 && errno == ESRCH) {
        return false;
    }
    *out = (struct socket_search){.uid = geteuid()};
    out->is_in_proc = read_status(pid, &out->uid, &own_pid);
    (void)snprintf(usual, sizeof usual, XTC__WIRE_DIRECTORY_FORMAT, out->uid);
    (void)snprintf(out->usual, sizeof out->usual, XTC__WIRE_SOCKET_FORMAT,
                   is_chosen ? directory : usual, own_pid);
    if (is_chosen) {
        search_directory(&out->found, directory, pid, own_pid);
    }
    search_directory(&out->found, usual, pid, own_pid);
    if (read_its_directory(pid, directory)) {
        search_directory(&out->found, directory, pid, own_pid);
    }
    /* The program may have started as root, and made its socket then. */
    if (out->uid != 0) {
        (void)snprintf(usual, sizeof usual, XTC__WIRE_DIRECTORY_FORMAT, 0U);
        search_directory(&out->found, usual, pid, own_pid);
    }
    return true;
}

/*
 * Adds the sockets in each distinct directory. Most processes share one /tmp, so many of the paths
 * lead to the same one.
 */
static void list_distinct(const glob_t *directories, glob_t *out) {
    struct stat *seen = calloc(directories->gl_pathc + 1, sizeof *seen);
    size_t n_seen = 0;

    for (size_t i = 0; seen != NULL && i < directories->gl_pathc; i++) {
        const struct stat *first = seen, *next = &seen[n_seen];

        if (stat(directories->gl_pathv[i], &seen[n_seen]) != 0) {
            continue;
        }
        while (first->st_dev != next->st_dev || first->st_ino != next->st_ino) {
            first++;
        }
        if (first == next) {
            n_seen++;
            add_matches(out, directories->gl_pathv[i], "*.sock");
        }
    }
    free(seen);
}

void sockets_list(glob_t *out) {
    char chosen[PATH_MAX], usual[32], pattern[64];
    glob_t directories = {0};

    *out = (glob_t){0};
    if (xtc__setting_path(XTC__WIRE_DIRECTORY_VARIABLE, NULL, chosen)) {
        add_matches(out, chosen, "*.sock");
        return;
    }
    (void)snprintf(usual, sizeof usual, XTC__WIRE_DIRECTORY_FORMAT, (unsigned)geteuid());
    /* Root may reach every user's directory, so the uid 0 in the name becomes a wildcard. */
    if (geteuid() == 0) {
        usual[strlen(usual) - 1] = '*';
    }
    (void)glob(usual, 0, NULL, &directories);
    (void)snprintf(pattern, sizeof pattern, "/proc/[0-9]*/root%s", usual);
    (void)glob(pattern, directories.gl_pathc != 0 ? GLOB_APPEND : 0, NULL, &directories);
    list_distinct(&directories, out);
    globfree(&directories);
}
