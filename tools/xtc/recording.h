/* What `record` and `timeline` share: a wait with progress, and a file that appears only when
 * whole. */
#ifndef XTC_TOOLS_XTC_RECORDING_H
#define XTC_TOOLS_XTC_RECORDING_H

#include "tools/xtc/client.h"

struct recording {
    const char *target;
    const char *path;
    const char *how_to_read; /* the words between the file's size and its path, in the last line */
    /* Each returns an exit code, with client_error(). The first may set how long to wait. */
    int (*begin)(struct client *client, struct recording *recording);
    int (*fetch)(struct client *client, FILE *out,
                 const char *path); /* absolute; NULL for a pipe */
    int64_t duration_ns;
    xtc_prof_mode_t mode;
    int hz;
};

/* Returns an exit code, and has said what went wrong. SIGINT, SIGTERM and SIGHUP end the wait
 * early. */
int recording_run(struct recording *recording);

#endif
