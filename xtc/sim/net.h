/*
 * The simulated network, which is kept in memory: TCP, UDP and Unix stream sockets. These functions
 * take the place of the entries of the same names in platforms/poller/syscalls.h, and give the
 * results that Linux gives. None of them waits.
 */
#ifndef XTC_SIM_NET_H
#define XTC_SIM_NET_H

#include "platforms/poller/syscalls.h"
#include "xtc/sim/fds.h"

int xtc__sim_net_socket(struct xtc__sim *sim, int domain, int type);
int xtc__sim_net_resolve(const char *host, int domain, struct xtc__address *out, int cap,
                         const char **why);

/* In all of the calls below that take an `fd`, it must be an open socket. */
int xtc__sim_net_bind(struct xtc__sim *sim, struct xtc__sim_fd *fd,
                      const struct xtc__address *address);
int xtc__sim_net_listen(struct xtc__sim *sim, struct xtc__sim_fd *fd, int backlog);
int xtc__sim_net_connect(struct xtc__sim *sim, struct xtc__sim_fd *fd,
                         const struct xtc__address *address);
int xtc__sim_net_accept(struct xtc__sim *sim, struct xtc__sim_fd *fd);
ssize_t xtc__sim_net_recvmsg(struct xtc__sim *sim, struct xtc__sim_fd *fd, struct msghdr *message);
ssize_t xtc__sim_net_sendmsg(struct xtc__sim *sim, struct xtc__sim_fd *fd,
                             const struct msghdr *message);
int xtc__sim_net_shutdown(struct xtc__sim *sim, struct xtc__sim_fd *fd, int how);
int xtc__sim_net_set_option(struct xtc__sim *sim, struct xtc__sim_fd *fd, int level, int name,
                            int value);
int xtc__sim_net_take_error(struct xtc__sim *sim, struct xtc__sim_fd *fd);
int xtc__sim_net_get_type(struct xtc__sim *sim, struct xtc__sim_fd *fd);
int xtc__sim_net_get_address(struct xtc__sim *sim, struct xtc__sim_fd *fd, bool of_peer,
                             struct xtc__address *out);

/*
 * Frees the network, if there is one. Every descriptor must have been closed first. The network's
 * events are freed without being cancelled, so no event may be fired afterwards.
 */
void xtc__sim_net_free(struct xtc__sim *sim);

#endif
