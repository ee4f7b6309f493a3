/*
 * The disk in memory. These stand for the entries of the same names in platforms/poller/syscalls.h,
 * and answer as Linux does. Each acts at once; the callers have the latency pass.
 */
#ifndef XTC_SIM_DISK_H
#define XTC_SIM_DISK_H

#include "platforms/poller/syscalls.h"
#include "xtc/sim/fds.h"

XTC_BEGIN_DECLS

int xtc__sim_disk_open(struct xtc__sim *sim, const char *path, int flags, unsigned mode);
int xtc__sim_disk_rename(struct xtc__sim *sim, const char *from, const char *to);
int xtc__sim_disk_unlink(struct xtc__sim *sim, const char *path);
int xtc__sim_disk_mkdir(struct xtc__sim *sim, const char *path, unsigned mode);

/* For these, `fd` is an open file or directory. The first may be called as an event fires. */
int xtc__sim_disk_transfer(struct xtc__sim *sim, struct xtc__sim_fd *fd,
                           const struct xtc__io_request *request);
int xtc__sim_disk_truncate(struct xtc__sim *sim, struct xtc__sim_fd *fd, int64_t size);
int xtc__sim_disk_status(struct xtc__sim *sim, struct xtc__sim_fd *fd, struct stat *out);

/* After every descriptor is closed. `sim->disk` may be NULL. */
void xtc__sim_disk_free(struct xtc__sim *sim);

XTC_END_DECLS

#endif
