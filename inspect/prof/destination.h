/*
 * Puts a finished profile at its path. Until then the profile grows in a file with no name, so a
 * program that ends abruptly, as the parent in daemon() does, leaves nothing behind.
 */
#ifndef XTC_INSPECT_PROF_DESTINATION_H
#define XTC_INSPECT_PROF_DESTINATION_H

#include <limits.h>
#include <sys/stat.h>

#include "inspect/perfdata/draft.h"
#include "platforms/compiler.h"

struct xtc__destination {
    struct xtc__pd_draft draft;
    bool is_shared;      /* other programs may have inherited the same path */
    struct stat before;  /* the file that was at the path at the start, or zeros */
    char path[PATH_MAX]; /* absolute */
    /* A message for the user from xtc__destination_fill(), or empty. */
    char note[512];
};

/* Prepares to write at `path`, and stores the file with no name in `*fd`. Returns 0 or an errno. */
int xtc__destination_open(struct xtc__destination *to, const char *path, bool is_shared, int *fd);

/*
 * Copies the finished profile in `fd` to its path. Returns 0 or an errno. It takes the dynamic
 * loader's lock.
 */
int xtc__destination_fill(struct xtc__destination *to, int fd);

/* Call this after every xtc__destination_open(), even one that failed. Repeats do nothing. */
void xtc__destination_close(struct xtc__destination *to);

#endif
