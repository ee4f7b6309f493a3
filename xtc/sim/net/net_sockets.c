/*
 * Sockets as descriptors. Each system call has its arguments checked here, and is then passed to
 * the file that implements it.
 */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>

#include "xtc/sim/net/net_model.h"

/* Linux's default for net.core.somaxconn. */
enum { SIMNET_BACKLOG_MAX = 4096 };

static struct xtc__simnet_socket *simnet_socket_of(const struct xtc__sim_fd *fd) {
    return XTC_CONTAINER_OF((struct xtc__sim_fd *)(uintptr_t)fd, struct xtc__simnet_socket, fd);
}

static bool simnet_is_bound(const struct xtc__simnet_socket *socket) {
    return socket->port != NULL || socket->name != NULL;
}

static uint32_t simnet_socket_readiness(const struct xtc__sim_fd *fd) {
    const struct xtc__simnet_socket *socket = simnet_socket_of(fd);
    uint32_t ready = xtc__list_empty(&socket->queue) ? 0 : XTC__READY_READ;

    if (socket->end != NULL) {
        return xtc__simnet_stream_readiness(socket->end);
    }
    if (socket->is_listening) {
        return ready;
    }
    return ready | XTC__READY_WRITE | (socket->is_stream ? XTC__READY_HUP : 0U);
}

static void simnet_socket_close(struct xtc__sim *sim, struct xtc__sim_fd *fd) {
    struct xtc__simnet_socket *socket = simnet_socket_of(fd);

    xtc__sim_trace(sim, "close of socket %" PRIu64, fd->serial, 0, 0);
    if (socket->end != NULL) {
        xtc__simnet_end_close(sim, socket->end);
    } else if (socket->is_stream) {
        xtc__simnet_listener_stop(sim, socket);
    } else {
        xtc__simnet_datagrams_free(&socket->queue);
    }
    xtc__simnet_unbind(sim->net, socket);
    free(socket);
}

static void simnet_socket_describe(const struct xtc__sim_fd *fd, char *text, size_t cap) {
    const struct xtc__simnet_socket *socket = simnet_socket_of(fd);
    const struct xtc__simnet_end *end = socket->end;
    const struct xtc__simnet_name *name = end != NULL ? end->connection->name : socket->name;
    const char *kind = socket->is_listening ? "listener" : "socket";
    char own[XTC__SIMNET_PATH_BYTES];
    char peer[XTC__SIMNET_PATH_BYTES];

    xtc__simnet_endpoint_format(&socket->address, own);
    if (name != NULL) {
        (void)snprintf(text, cap, "the Unix %s %s", kind, name->path);
    } else if (end == NULL) {
        (void)snprintf(text, cap, "the %s %s", socket->is_stream ? kind : "UDP socket", own);
    } else {
        bool is_blocked =
            !xtc__list_empty(&end->on_blocked) || !xtc__list_empty(&end->peer->on_blocked);

        xtc__simnet_endpoint_format(&end->peer->address, peer);
        (void)snprintf(text, cap, "the socket %s, %s to %s%s", own,
                       end->state == XTC__SIMNET_CONNECTING ? "connecting" : "connected", peer,
                       is_blocked ? " across a partition" : "");
    }
}

static const struct xtc__sim_fd_ops simnet_socket_ops = {
    .is_socket = true,
    .readiness = simnet_socket_readiness,
    .close = simnet_socket_close,
    .describe = simnet_socket_describe,
};

/* Makes a socket. Returns its descriptor number, or a negative errno with `*out` set to NULL. */
static int simnet_socket_open(struct xtc__sim *sim, struct xtc__simnet_host *host, int domain,
                              bool is_stream, struct xtc__simnet_socket **out) {
    struct xtc__simnet_socket *socket = xtc__sim_alloc(sizeof *socket);
    int number;

    socket->domain = domain;
    socket->is_stream = is_stream;
    socket->home = host;
    socket->host = host;
    xtc__list_init(&socket->queue);
    xtc__list_init(&socket->overflow);
    if ((number = xtc__sim_fd_open(sim, &socket->fd, &simnet_socket_ops)) < 0) {
        free(socket);
        socket = NULL;
    }
    *out = socket;
    return number;
}

int xtc__sim_net_socket(struct xtc__sim *sim, int domain, int type) {
    struct xtc__simnet_socket *socket;

    if (domain != AF_INET && domain != AF_INET6 && domain != AF_UNIX) {
        return -EAFNOSUPPORT;
    }
    if (type != SOCK_STREAM && (type != SOCK_DGRAM || domain == AF_UNIX)) {
        return -ESOCKTNOSUPPORT;
    }
    return simnet_socket_open(sim, xtc__simnet_own_host(sim), domain, type == SOCK_STREAM, &socket);
}

int xtc__sim_net_bind(struct xtc__sim *sim, struct xtc__sim_fd *fd,
                      const struct xtc__address *address) {
    struct xtc__simnet_socket *socket = simnet_socket_of(fd);
    int result = simnet_is_bound(socket) || socket->end != NULL
                     ? -EINVAL
                     : xtc__simnet_bind(sim->net, socket, address);

    if (result == 0) {
        xtc__sim_trace(sim, "bind of socket %" PRIu64 " to host %" PRIu64 ", port %" PRIu64,
                       fd->serial, socket->host->id, socket->address.port);
    }
    return result;
}

int xtc__sim_net_listen(struct xtc__sim *sim, struct xtc__sim_fd *fd, int backlog) {
    struct xtc__simnet_socket *socket = simnet_socket_of(fd);

    (void)sim;
    if (!socket->is_stream || !simnet_is_bound(socket)) {
        return socket->is_stream ? -EINVAL : -EOPNOTSUPP;
    }
    socket->is_listening = true;
    socket->backlog = (unsigned)backlog < SIMNET_BACKLOG_MAX ? (size_t)backlog : SIMNET_BACKLOG_MAX;
    return 0;
}

int xtc__sim_net_connect(struct xtc__sim *sim, struct xtc__sim_fd *fd,
                         const struct xtc__address *address) {
    struct xtc__simnet_socket *socket = simnet_socket_of(fd);

    if (socket->end != NULL) {
        return socket->end->state == XTC__SIMNET_CONNECTING ? -EALREADY : -EISCONN;
    }
    /* These cases are not simulated, since no public call connects a UDP socket or a bound one. */
    if (!socket->is_stream || simnet_is_bound(socket)) {
        return -EOPNOTSUPP;
    }
    return xtc__simnet_connect(sim, socket, address);
}

int xtc__sim_net_accept(struct xtc__sim *sim, struct xtc__sim_fd *fd) {
    struct xtc__simnet_socket *listener = simnet_socket_of(fd);
    struct xtc__simnet_socket *socket;
    int number;

    if (!listener->is_listening) {
        return listener->is_stream ? -EINVAL : -EOPNOTSUPP;
    }
    if (xtc__list_empty(&listener->queue)) {
        return -EAGAIN;
    }
    number = simnet_socket_open(sim, listener->host, listener->domain, true, &socket);
    if (socket != NULL) {
        socket->end = xtc__simnet_listener_take(sim, listener);
        socket->end->socket = socket;
        socket->address = socket->end->address;
        socket->name = listener->name;
        xtc__sim_trace(sim, "accept on socket %" PRIu64 ": socket %" PRIu64 ", from port %" PRIu64,
                       fd->serial, socket->fd.serial, socket->end->peer->address.port);
    }
    return number;
}

ssize_t xtc__sim_net_recvmsg(struct xtc__sim *sim, struct xtc__sim_fd *fd, struct msghdr *message) {
    struct xtc__simnet_socket *socket = simnet_socket_of(fd);

    if (!socket->is_stream) {
        return xtc__simnet_datagram_receive(sim, socket, message);
    }
    if (socket->end == NULL) {
        return socket->domain == AF_UNIX ? -EINVAL : -ENOTCONN;
    }
    return xtc__simnet_stream_receive(sim, socket->end, message);
}

ssize_t xtc__sim_net_sendmsg(struct xtc__sim *sim, struct xtc__sim_fd *fd,
                             const struct msghdr *message) {
    struct xtc__simnet_socket *socket = simnet_socket_of(fd);

    if (!socket->is_stream) {
        return xtc__simnet_datagram_send(sim, socket, message);
    }
    if (socket->end == NULL) {
        return socket->domain == AF_UNIX ? -ENOTCONN : -EPIPE;
    }
    return xtc__simnet_stream_send(sim, socket->end, message);
}

int xtc__sim_net_shutdown(struct xtc__sim *sim, struct xtc__sim_fd *fd, int how) {
    struct xtc__simnet_socket *socket = simnet_socket_of(fd);

    xtc__sim_trace(sim, "shutdown of socket %" PRIu64 ": reads %" PRIu64 ", writes %" PRIu64,
                   fd->serial, how != SHUT_WR, how != SHUT_RD);
    if (socket->end != NULL) {
        return xtc__simnet_end_shutdown(sim, socket->end, how);
    }
    if (!socket->is_listening) {
        return socket->domain == AF_UNIX ? 0 : -ENOTCONN;
    }
    if (how != SHUT_WR) {
        xtc__simnet_listener_stop(sim, socket);
        xtc__simnet_unbind(sim->net, socket);
        xtc__sim_fd_changed(sim, fd);
    }
    return 0;
}

int xtc__sim_net_set_option(struct xtc__sim *sim, struct xtc__sim_fd *fd, int level, int name,
                            int value) {
    struct xtc__simnet_socket *socket = simnet_socket_of(fd);

    (void)sim;
    if (level == SOL_SOCKET && (name == SO_REUSEADDR || name == XTC_SO_REUSEPORT)) {
        unsigned bit = name == SO_REUSEADDR ? XTC__SIMNET_REUSE_ADDRESS : XTC__SIMNET_REUSE_PORT;

        socket->reuse = value != 0 ? socket->reuse | bit : socket->reuse & ~bit;
    } else if (level == IPPROTO_IPV6 && name == IPV6_V6ONLY && socket->domain == AF_INET6) {
        socket->is_v6_only = value != 0;
    } else if ((level != SOL_SOCKET || name != SO_KEEPALIVE) &&
               (level != IPPROTO_TCP || name != TCP_NODELAY)) {
        return -ENOPROTOOPT;
    }
    return 0;
}

int xtc__sim_net_get_type(struct xtc__sim *sim, struct xtc__sim_fd *fd) {
    (void)sim;
    return simnet_socket_of(fd)->is_stream ? SOCK_STREAM : SOCK_DGRAM;
}

int xtc__sim_net_take_error(struct xtc__sim *sim, struct xtc__sim_fd *fd) {
    struct xtc__simnet_end *end = simnet_socket_of(fd)->end;

    (void)sim;
    return end != NULL ? xtc__simnet_stream_take_error(end) : 0;
}

int xtc__sim_net_get_address(struct xtc__sim *sim, struct xtc__sim_fd *fd, bool of_peer,
                             struct xtc__address *out) {
    const struct xtc__simnet_socket *socket = simnet_socket_of(fd);
    const struct xtc__simnet_end *end = socket->end;

    (void)sim;
    if (of_peer && end == NULL) {
        return -ENOTCONN;
    }
    if (socket->domain == AF_UNIX) {
        const struct xtc__simnet_name *name = socket->name;

        if (of_peer) {
            name = end == &end->connection->client ? end->connection->name : NULL;
        }
        *out = xtc__simnet_path_export(name != NULL ? name->path : "");
        return 0;
    }
    if (of_peer && end->state != XTC__SIMNET_ESTABLISHED) {
        return -ENOTCONN;
    }
    *out = xtc__simnet_endpoint_export(socket->domain,
                                       of_peer ? &end->peer->address : &socket->address);
    return 0;
}
