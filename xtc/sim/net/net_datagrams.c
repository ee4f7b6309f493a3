/* UDP sockets. Each datagram has its own latency, so one may overtake another. */
#include <stdlib.h>
#include <string.h>

#include "xtc/sim/net/net_model.h"

enum {
    SIMNET_DATAGRAM_MAX_V4 = 65507,
    SIMNET_DATAGRAM_MAX_V6 = 65527,
    /* Linux's default receive buffer, and roughly what it charges per datagram beyond its bytes. */
    SIMNET_DATAGRAM_BUFFER_BYTES = 212992,
    SIMNET_DATAGRAM_OVERHEAD_BYTES = 832,
};

struct simnet_datagram {
    struct xtc__list link; /* in the network's list, and then in a socket's queue */
    struct xtc__sim_event arrival;
    struct xtc__simnet_route route;
    const struct xtc__simnet_host *origin;
    size_t size;
    uint8_t bytes[];
};

static struct simnet_datagram *simnet_pop_datagram(struct xtc__list *datagrams) {
    return XTC_CONTAINER_OF(xtc__simnet_pop(datagrams), struct simnet_datagram, link);
}

void xtc__simnet_datagrams_free(struct xtc__list *datagrams) {
    while (!xtc__list_empty(datagrams)) {
        free(simnet_pop_datagram(datagrams));
    }
}

static void simnet_datagram_arrives(struct xtc__sim *sim, struct xtc__sim_event *event) {
    struct simnet_datagram *datagram = XTC_CONTAINER_OF(event, struct simnet_datagram, arrival);
    struct xtc__simnet_socket *socket = xtc__simnet_receiver(sim, &datagram->route, false);

    xtc__list_remove(&datagram->link);
    if (socket == NULL || socket->queued >= SIMNET_DATAGRAM_BUFFER_BYTES ||
        xtc__simnet_is_cut(sim->net, datagram->origin, datagram->route.host)) {
        xtc__sim_trace(sim, "loss of a datagram for host %" PRIu64 ", port %" PRIu64,
                       datagram->route.host->id, datagram->route.to.port, 0);
        free(datagram);
        return;
    }
    socket->queued += datagram->size + SIMNET_DATAGRAM_OVERHEAD_BYTES;
    xtc__list_append(&socket->queue, &datagram->link);
    xtc__sim_fd_changed(sim, &socket->fd);
}

/*
 * Lets replies reach the first host. That host has only a loopback address, so its datagrams seem
 * to come from loopback, and a reply to that address would stay on the replying host. If that host
 * has no socket for the reply, it goes to the first host instead, provided that the socket there
 * has sent to another host.
 */
static void simnet_route_answer(const struct xtc__sim *sim, struct xtc__simnet_route *route) {
    struct xtc__simnet_route back = {route->from, route->to, sim->net->first_host};
    const struct xtc__simnet_socket *asker;

    if (route->host == back.host || !xtc__simnet_ip_is_loopback(&route->to.ip) ||
        xtc__simnet_receiver(sim, route, false) != NULL) {
        return;
    }
    asker = xtc__simnet_receiver(sim, &back, false);
    if (asker != NULL && asker->has_sent_off_host) {
        if (xtc__simnet_ip_is_loopback(&route->from.ip) &&
            xtc__simnet_ip_is_v4(&route->host->ip) == xtc__simnet_ip_is_v4(&route->to.ip)) {
            route->from.ip = route->host->ip;
        }
        route->host = back.host;
    }
}

/* Returns 1, or 0 if the datagram is lost, or 2 if a fault duplicates it. */
static int simnet_copies_to_send(struct xtc__sim *sim, const struct xtc__simnet_socket *socket,
                                 const struct xtc__simnet_route *route) {
    int n_copies = 1;

    if (xtc__simnet_is_cut(sim->net, socket->host, route->host)) {
        return 0;
    }
    if (xtc__sim_fault(sim, XTC_SIM_FAULT_NET_DROP) != 0) {
        n_copies = xtc__sim_draw(sim, XTC__SIM_IO, 2) == 0 ? 0 : 2;
        xtc__sim_trace(sim, "fault: datagram of socket %" PRIu64 " comes %" PRIu64 " times",
                       socket->fd.serial, (uint64_t)n_copies, 0);
    }
    return n_copies;
}

static void simnet_datagram_launch(struct xtc__sim *sim, const struct xtc__simnet_socket *socket,
                                   const struct xtc__simnet_route *route,
                                   const struct msghdr *message, size_t size) {
    struct simnet_datagram *datagram = xtc__sim_alloc(sizeof *datagram + size);

    datagram->arrival.fire = simnet_datagram_arrives;
    datagram->route = *route;
    datagram->origin = socket->host;
    datagram->size = size;
    xtc__simnet_gather(message, datagram->bytes, size);
    xtc__list_append(&sim->net->datagrams, &datagram->link);
    xtc__sim_event_set(sim, &datagram->arrival, xtc__sim_after_latency(sim));
}

ssize_t xtc__simnet_datagram_send(struct xtc__sim *sim, struct xtc__simnet_socket *socket,
                                  const struct msghdr *message) {
    size_t size = xtc__simnet_message_size(message);
    struct xtc__simnet_route route;
    uint64_t digest = 0;
    int result;

    if (message->msg_name == NULL) {
        return -EDESTADDRREQ;
    }
    result = xtc__simnet_route(sim->net, socket, message->msg_name, message->msg_namelen, &route);
    if (result < 0 || route.to.port == 0) {
        return result < 0 ? result : -EINVAL;
    }
    if (size >
        (xtc__simnet_ip_is_v4(&route.to.ip) ? SIMNET_DATAGRAM_MAX_V4 : SIMNET_DATAGRAM_MAX_V6)) {
        return -EMSGSIZE;
    }
    simnet_route_answer(sim, &route);
    socket->has_sent_off_host |= route.host != socket->host;
    for (size_t i = 0; i < (size_t)message->msg_iovlen; i++) {
        digest = xtc__sim_digest(digest, message->msg_iov[i].iov_base, message->msg_iov[i].iov_len);
    }
    xtc__sim_trace(sim, "datagram from socket %" PRIu64 ": %" PRIu64 " bytes, digest %" PRIx64,
                   socket->fd.serial, size, digest);
    for (int n_copies = simnet_copies_to_send(sim, socket, &route); n_copies > 0; n_copies--) {
        simnet_datagram_launch(sim, socket, &route, message, size);
    }
    return (ssize_t)size;
}

ssize_t xtc__simnet_datagram_receive(struct xtc__sim *sim, struct xtc__simnet_socket *socket,
                                     struct msghdr *message) {
    struct simnet_datagram *datagram;
    size_t count = 0;

    if (xtc__list_empty(&socket->queue)) {
        return -EAGAIN;
    }
    datagram = simnet_pop_datagram(&socket->queue);
    socket->queued -= datagram->size + SIMNET_DATAGRAM_OVERHEAD_BYTES;
    for (size_t i = 0; i < (size_t)message->msg_iovlen; i++) {
        const struct iovec *iov = &message->msg_iov[i];
        size_t part = iov->iov_len < datagram->size - count ? iov->iov_len : datagram->size - count;

        if (part != 0) {
            memcpy(iov->iov_base, datagram->bytes + count, part);
        }
        count += part;
    }
    message->msg_flags = count < datagram->size ? MSG_TRUNC : 0;
    if (message->msg_name != NULL) {
        const struct xtc__address from =
            xtc__simnet_endpoint_export(socket->domain, &datagram->route.from);

        memcpy(message->msg_name, &from.storage,
               from.len < message->msg_namelen ? from.len : message->msg_namelen);
        message->msg_namelen = from.len;
    }
    xtc__sim_trace(sim, "receive on socket %" PRIu64 ": %" PRIu64 " bytes from port %" PRIu64,
                   socket->fd.serial, count, datagram->route.from.port);
    free(datagram);
    return (ssize_t)count;
}
