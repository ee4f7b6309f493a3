/*
 * The path that a profile is for. Meanwhile it grows in a file with no name, so a program that
 * ends abruptly, as the parent in daemon() does, leaves nothing behind.
 */
#ifndef XTC_INSPECT_PROF_DESTINATION_H
#define XTC_INSPECT_PROF_DESTINATION_H

#include <limits.h>
#include <sys/stat.h>

#include "inspect/perfdata/draft.h"
#include "platforms/compiler.h"

XTC_BEGIN_DECLS

struct xtc__destination {
    struct xtc__pd_draft draft;
    bool is_shared;      /* other programs may have inherited the same path */
    struct stat before;  /* what was there at the start, or zeros */
    char path[PATH_MAX]; /* absolute */
    char note[512];      /* after the fill: what the user should be told, or empty */
};

/* `*fd` is the file with no name. 0 or an errno, as is the result of the next. */
int xtc__destination_open(struct xtc__destination *to, const char *path, bool is_shared, int *fd);

/* Puts the finished profile of `fd` in place. It takes the loader's lock. */
int xtc__destination_fill(struct xtc__destination *to, int fd);

/* Follows every open, also one that failed. A second call does nothing. */
void xtc__destination_close(struct xtc__destination *to);

XTC_END_DECLS

#endif
