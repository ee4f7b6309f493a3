/* A simulation has no net yet: every call fails. */
#include <errno.h>

#include "xtc/sim/net.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

int xtc__sim_net_socket(struct xtc__sim *sim, int domain, int type) {
    return -ENOSYS;
}

int xtc__sim_net_resolve(struct xtc__sim *sim, const char *host, int domain,
                         struct xtc__address *out, int cap, const char **why) {
    return -ENOSYS;
}

int xtc__sim_net_bind(struct xtc__sim *sim, struct xtc__sim_fd *fd,
                      const struct xtc__address *address) {
    return -ENOSYS;
}

int xtc__sim_net_listen(struct xtc__sim *sim, struct xtc__sim_fd *fd, int backlog) {
    return -ENOSYS;
}

int xtc__sim_net_connect(struct xtc__sim *sim, struct xtc__sim_fd *fd,
                         const struct xtc__address *address) {
    return -ENOSYS;
}

int xtc__sim_net_accept(struct xtc__sim *sim, struct xtc__sim_fd *fd) {
    return -ENOSYS;
}

ssize_t xtc__sim_net_recvmsg(struct xtc__sim *sim, struct xtc__sim_fd *fd, struct msghdr *message) {
    return -ENOSYS;
}

ssize_t xtc__sim_net_sendmsg(struct xtc__sim *sim, struct xtc__sim_fd *fd,
                             const struct msghdr *message) {
    return -ENOSYS;
}

int xtc__sim_net_shutdown(struct xtc__sim *sim, struct xtc__sim_fd *fd, int how) {
    return -ENOSYS;
}

int xtc__sim_net_set_option(struct xtc__sim *sim, struct xtc__sim_fd *fd, int level, int name,
                            int value) {
    return -ENOSYS;
}

int xtc__sim_net_take_error(struct xtc__sim *sim, struct xtc__sim_fd *fd) {
    return -ENOSYS;
}

int xtc__sim_net_get_address(struct xtc__sim *sim, struct xtc__sim_fd *fd, bool of_peer,
                             struct xtc__address *out) {
    return -ENOSYS;
}

void xtc__sim_net_free(struct xtc__sim *sim) {}

int xtc_sim_net_set_host(const char *host) {
    return XTC_E_NOSYS;
}

int xtc_sim_net_partition(const char *host, const char *other_host) {
    return XTC_E_NOSYS;
}

int xtc_sim_net_heal(void) {
    return XTC_E_NOSYS;
}

int xtc_sim_net_reset(const char *host) {
    return XTC_E_NOSYS;
}
