/*
 * A *draft* is a file that is written under a hidden name in the folder of its final path, and is
 * renamed once it is complete. The functions that return an int return 0 or an errno.
 */
#ifndef XTC_INSPECT_PERFDATA_DRAFT_H
#define XTC_INSPECT_PERFDATA_DRAFT_H

#include <stdbool.h>

struct xtc__pd_draft {
    /* Kept open, so that a later chdir() or chroot() makes no difference. */
    int folder_fd;
    bool replaces;
    char *name;
    char hidden_name[48];
};

/* Sets up a draft for `path`, and opens its folder. Release the draft even if this fails. */
int xtc__pd_draft_locate(struct xtc__pd_draft *draft, const char *path);

/* Makes the hidden file, for reading and writing. */
int xtc__pd_draft_make(struct xtc__pd_draft *draft, int *fd);

/*
 * Closes `fd` and renames the file to its final name. If `errnum` is not 0, or if any step fails,
 * it removes the file instead and returns that error.
 */
int xtc__pd_draft_finish(struct xtc__pd_draft *draft, int fd, int errnum);

void xtc__pd_draft_release(struct xtc__pd_draft *draft);

#endif
