/* One client of the admin socket, on a thread of its own. */
#ifndef XTC_INSPECT_ADMIN_SESSION_H
#define XTC_INSPECT_ADMIN_SESSION_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* What the socket lends to each session. */
struct xtc__admin_terms {
    int64_t started_ns;
    int (*make_scratch)(void); /* an empty file with no name; -1 sets errno */
    void (*linger_watching)(void);
};

/* Answers requests until the client goes or stalls, and undoes all that it has begun. */
void xtc__session_serve(int fd, const struct xtc__admin_terms *terms);

/* Tells a client why it is not served. It does not wait. */
void xtc__session_refuse(int fd, int status, const char *cause);

/* In a forked child. */
void xtc__session_forget(void);

XTC_END_DECLS

#endif
