/* A simulation has no disk yet: every call fails. */
#include <errno.h>

#include "xtc/sim/disk.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

int xtc__sim_disk_open(struct xtc__sim *sim, const char *path, int flags, unsigned mode) {
    return -ENOSYS;
}

int xtc__sim_disk_rename(struct xtc__sim *sim, const char *from, const char *to) {
    return -ENOSYS;
}

int xtc__sim_disk_unlink(struct xtc__sim *sim, const char *path) {
    return -ENOSYS;
}

int xtc__sim_disk_mkdir(struct xtc__sim *sim, const char *path, unsigned mode) {
    return -ENOSYS;
}

int xtc__sim_disk_transfer(struct xtc__sim *sim, struct xtc__sim_fd *fd,
                           const struct xtc__io_request *request) {
    return -ENOSYS;
}

int xtc__sim_disk_truncate(struct xtc__sim *sim, struct xtc__sim_fd *fd, int64_t size) {
    return -ENOSYS;
}

int xtc__sim_disk_status(struct xtc__sim *sim, struct xtc__sim_fd *fd, struct stat *out) {
    return -ENOSYS;
}

void xtc__sim_disk_free(struct xtc__sim *sim) {}

int xtc_sim_disk_set_capacity(int64_t bytes) {
    return XTC_E_NOSYS;
}

int xtc_sim_disk_crash(const char *path) {
    return XTC_E_NOSYS;
}

int xtc_sim_disk_restart(const char *path) {
    return XTC_E_NOSYS;
}
