/*
 * A profile refers to each file of code by its path. If that path no longer leads to the code that
 * ran, a copy of the code is kept in PROFILE.code/, and the profile is rewritten to refer to it.
 */
#ifndef XTC_INSPECT_PERFDATA_COPIES_H
#define XTC_INSPECT_PERFDATA_COPIES_H

#include <xtc_perfdata.h>

struct xtc__pd_copy {
    struct xtc__pd_copy *next;
    xtc_perfdata_mmap2_t mapping; /* its `filename` points to `path` */
    char path[];
};

/*
 * Copies the file `fd`, which `mapping` describes, and adds the copy to the list `*copies`. It does
 * nothing unless that is an ELF file. `profile_path` must be absolute. Returns 0 or an errno.
 */
int xtc__pd_copies_add(struct xtc__pd_copy **copies, const char *profile_path,
                       const xtc_perfdata_mmap2_t *mapping, int fd);

/*
 * Copies the finished profile in `from` to `to`, replacing paths with those of `copies`. Returns 0
 * or an errno, which is EINVAL if `from` is not a valid profile.
 */
int xtc__pd_rewrite(int from, int to, const struct xtc__pd_copy *copies);

void xtc__pd_copies_free(struct xtc__pd_copy *copies);

#endif
