/*
 * A *place* is where an admin socket is in the file system, together with its descriptors while it
 * is open. A function that takes `call` sets the last error of that call when it fails.
 */
#ifndef XTC_INSPECT_ADMIN_PLACE_H
#define XTC_INSPECT_ADMIN_PLACE_H

#include <sys/stat.h>

#include "platforms/compiler.h"

/* The longest path that fits the sockaddr_un of every system. */
enum { XTC__PLACE_PATH_MAX = 100 };

enum xtc__place_kind {
    /* The program chose the path. */
    XTC__PLACE_GIVEN,
    /* The name is PID.sock, or PID-2.sock and so on if another pid namespace has taken that. */
    XTC__PLACE_BY_PID,
    /*
     * This kind is used in root's default directory. The name is chosen as for XTC__PLACE_BY_PID,
     * but is a symbolic link to PID.sock.d/socket. Everyone may write to that inner directory, but
     * only root can reach it by its path. So a program that has given up root can still remove its
     * socket, through its descriptor of the inner directory.
     */
    XTC__PLACE_NESTED,
};

struct xtc__place {
    enum xtc__place_kind kind;
    uid_t owner;
    char wanted[XTC__PLACE_PATH_MAX + 1]; /* the absolute path to try first */
    int listener;                         /* non-blocking; -1 unless it is open */
    /* The remaining fields are valid only while the place is open. */
    /* The socket's directory, which is kept open because a chroot() may hide its path. */
    int folder_fd;
    char path[XTC__PLACE_PATH_MAX + 1]; /* the path that it actually got */
    struct stat file;
    /* These identify the descriptors' files, to detect that the program has closed them. */
    struct stat listener_file, folder_file;
};

/*
 * Fills in a place for the path `given`, without opening it. If `given` is NULL, the place is in
 * the directory that XTC_ADMIN_DIR names, or else in the default one.
 */
int xtc__place_choose(const char *call, const char *given, struct xtc__place *out);

/* Fills in a place in the effective user's default directory, without opening it. */
void xtc__place_choose_usual(struct xtc__place *out);

/*
 * Makes the socket and listens on it. Its directory is made if need be, and must be private to the
 * user. Sockets that dead programs have left behind are removed.
 */
int xtc__place_open(const char *call, struct xtc__place *place);

/* Whether the place is open, and the program has not closed its listening socket. */
bool xtc__place_is_open(const struct xtc__place *place);

/* Whether the place is closed, or somebody has removed the socket's file. */
bool xtc__place_is_gone(const struct xtc__place *place);

/* Makes a file with no name in the socket's directory. Returns its descriptor, or -1. */
int xtc__place_make_scratch(const struct xtc__place *place);

/* Removes the place's files from the file system, if the place is open. */
void xtc__place_remove(const struct xtc__place *place);

/* Closes the place's descriptors, if it is open. */
void xtc__place_close(struct xtc__place *place);

#endif
