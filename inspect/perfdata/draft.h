/* A file that has a hidden name beside its path until it is complete. */
#ifndef XTC_INSPECT_PERFDATA_DRAFT_H
#define XTC_INSPECT_PERFDATA_DRAFT_H

#include <stdbool.h>

struct xtc__pd_draft {
    int folder_fd; /* so that a chdir() or a chroot() changes nothing */
    bool replaces;
    char *name;
    char hidden_name[48];
};

/* Each that returns an int returns 0 or an errno. Release the draft whatever this one returns. */
int xtc__pd_draft_locate(struct xtc__pd_draft *draft, const char *path);

/* Makes the hidden file, for reading and writing. */
int xtc__pd_draft_make(struct xtc__pd_draft *draft, int *fd);

/* Closes it and gives it its path; or removes it, if `errnum` or that is a failure. */
int xtc__pd_draft_finish(struct xtc__pd_draft *draft, int fd, int errnum);

void xtc__pd_draft_release(struct xtc__pd_draft *draft);

#endif
