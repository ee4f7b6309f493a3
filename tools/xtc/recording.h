/*
 * What `xtc record` and `xtc timeline` share: waiting while showing progress, and writing a file
 * that appears only when it is complete.
 */
#ifndef XTC_TOOLS_XTC_RECORDING_H
#define XTC_TOOLS_XTC_RECORDING_H

#include "tools/xtc/client.h"

struct recording {
    const char *target;
    const char *path;
    /* In the final message, this goes between the file's size and its path. */
    const char *how_to_read;
    /*
     * Both of these return an exit code, and leave any message in client_error(). `begin` may set
     * `duration_ns`. `fetch` gets the file's absolute path, or NULL if the output is not a regular
     * file.
     */
    int (*begin)(struct client *client, struct recording *recording);
    int (*fetch)(struct client *client, FILE *out, const char *path);
    int64_t duration_ns;
    xtc_prof_mode_t mode;
    int hz;
    const char *span; /* the name of the spans that a profile is limited to, or NULL */
};

/*
 * Makes the recording, and returns an exit code. It prints its own errors. SIGINT, SIGTERM and
 * SIGHUP end the wait early.
 */
int recording_run(struct recording *recording);

#endif
