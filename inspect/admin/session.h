/* A session serves one client of the admin socket, on a thread of its own. */
#ifndef XTC_INSPECT_ADMIN_SESSION_H
#define XTC_INSPECT_ADMIN_SESSION_H

#include "platforms/compiler.h"

/* What the listener provides for its sessions. */
struct xtc__admin_services {
    int64_t started_ns;
    /* Returns the descriptor of an empty file with no name, or -1 with errno set. */
    int (*make_scratch)(void);
    /* Keeps the watcher running for a while, even after the client has gone. */
    void (*extend_watch)(void);
};

/*
 * Answers requests until the client disconnects or stalls. Then it ends any watch, recording or
 * profile that the client began. It does not close `fd`.
 */
void xtc__session_serve(int fd, const struct xtc__admin_services *services);

/* Tells a client why it will not be served. It never blocks. */
void xtc__session_refuse(int fd, int status, const char *cause);

/* Called in a forked child, which has none of its parent's sessions. */
void xtc__session_forget(void);

#endif
