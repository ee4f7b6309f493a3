/*
 * The simulated disk, which is kept in memory. These functions take the place of the entries of the
 * same names in platforms/poller/syscalls.h, and give the results that Linux gives. Each takes
 * effect at once, so it is up to the caller to let the latency pass.
 */
#ifndef XTC_SIM_DISK_H
#define XTC_SIM_DISK_H

#include "platforms/poller/syscalls.h"
#include "xtc/sim/fds.h"

int xtc__sim_disk_open(struct xtc__sim *sim, const char *path, int flags, unsigned mode);
int xtc__sim_disk_rename(struct xtc__sim *sim, const char *from, const char *to);
int xtc__sim_disk_unlink(struct xtc__sim *sim, const char *path);
int xtc__sim_disk_mkdir(struct xtc__sim *sim, const char *path, unsigned mode);

/*
 * In the next three calls, `fd` must be an open file or directory. xtc__sim_disk_transfer() may
 * also be called from an event's `fire` function.
 */
int xtc__sim_disk_transfer(struct xtc__sim *sim, struct xtc__sim_fd *fd,
                           const struct xtc__io_request *request);
int xtc__sim_disk_truncate(struct xtc__sim *sim, struct xtc__sim_fd *fd, int64_t size);
int xtc__sim_disk_status(struct xtc__sim *sim, struct xtc__sim_fd *fd, struct stat *out);

/* Frees the disk, if there is one. Every descriptor must have been closed first. */
void xtc__sim_disk_free(struct xtc__sim *sim);

#endif
