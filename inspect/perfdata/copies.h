/*
 * A profile names code by its path. When that path no longer leads to the code that ran, a copy of
 * the code is kept in PROFILE.code/, and the profile is rewritten to name the copy.
 */
#ifndef XTC_INSPECT_PERFDATA_COPIES_H
#define XTC_INSPECT_PERFDATA_COPIES_H

#include <xtc_perfdata.h>

struct xtc__pd_copy {
    struct xtc__pd_copy *next;
    xtc_perfdata_mmap2_t mapping; /* its `filename` is `path` */
    char path[];
};

/*
 * Copies the file `fd`, which `mapping` is of, and adds it to `*copies`; or does nothing, if it is
 * no ELF file. The profile's path is absolute. 0 or an errno, as is the result of the next.
 */
int xtc__pd_copies_add(struct xtc__pd_copy **copies, const char *profile_path,
                       const xtc_perfdata_mmap2_t *mapping, int fd);

/* Writes the whole profile in `from` to `to`, with the paths of the copies. EINVAL if it is none.
 */
int xtc__pd_rewrite(int from, int to, const struct xtc__pd_copy *copies);

void xtc__pd_copies_free(struct xtc__pd_copy *copies);

#endif
