/* An admin socket in the file system. Errors are `call`'s. */
#ifndef XTC_INSPECT_ADMIN_PLACE_H
#define XTC_INSPECT_ADMIN_PLACE_H

#include <sys/stat.h>

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* What every system's sockaddr_un has room for. */
enum { XTC__PLACE_PATH_MAX = 100 };

enum xtc__place_kind {
    XTC__PLACE_GIVEN,  /* at a path of the program's choice */
    XTC__PLACE_BY_PID, /* PID.sock; or PID-2.sock and so on, if another pid namespace has that */
    /*
     * The same in root's usual directory, where that name is a link to PID.sock.d/socket. All may
     * write to the inner directory, though only root can get there by its path. So through its
     * descriptor a program that has given root up can still remove its socket.
     */
    XTC__PLACE_NESTED,
};

struct xtc__place {
    enum xtc__place_kind kind;
    uid_t owner;
    char wanted[XTC__PLACE_PATH_MAX + 1]; /* absolute */
    int listener;                         /* non-blocking; -1 unless it is open */
    /* While it is open: */
    int folder_fd;                      /* of the socket's directory, which a chroot() may hide */
    char path[XTC__PLACE_PATH_MAX + 1]; /* the one that it got */
    struct stat file;
    struct stat listener_file, folder_file; /* to tell if the program closes the descriptors */
};

/* Each makes a place that is not open. For a NULL `given`, the first reads XTC_ADMIN_DIR. */
int xtc__place_choose(const char *call, const char *given, struct xtc__place *out);
void xtc__place_choose_usual(struct xtc__place *out);

/* Listens there, in a directory that is private. It clears away the sockets of dead programs. */
int xtc__place_open(const char *call, struct xtc__place *place);

/* Whether it is open, and the program has not closed its listener. */
bool xtc__place_is_open(const struct xtc__place *place);

/* Whether it is not open, or somebody has removed its file. */
bool xtc__place_is_gone(const struct xtc__place *place);

/* A file with no name, beside the socket. -1 if none can be made. */
int xtc__place_make_scratch(const struct xtc__place *place);

/* The first takes its files away, and the second closes its descriptors, if it is open. */
void xtc__place_remove(const struct xtc__place *place);
void xtc__place_close(struct xtc__place *place);

XTC_END_DECLS

#endif
