/* Setting up a connection: the client's connect, and the listener's queue of ends to accept. */
#include "xtc/sim/net/net_model.h"

/* As on Linux, there is room for one more than the backlog. */
static bool simnet_listener_is_full(const struct xtc__simnet_socket *listener) {
    return listener->queued > listener->backlog;
}

static void simnet_listener_admit(struct xtc__sim *sim, struct xtc__simnet_socket *listener,
                                  struct xtc__simnet_end *server) {
    server->state = XTC__SIMNET_ESTABLISHED;
    if (listener->domain != AF_UNIX) {
        xtc__simnet_port_inherit(server, listener);
        (void)xtc__simnet_post(sim, server, XTC__SIMNET_CONNECTED, 0);
    }
    xtc__list_append(&listener->queue, &server->on_listener);
    listener->queued++;
    xtc__sim_fd_changed(sim, &listener->fd);
}

static struct xtc__simnet_end *simnet_pop_end(struct xtc__list *ends) {
    return XTC_CONTAINER_OF(xtc__simnet_pop(ends), struct xtc__simnet_end, on_listener);
}

bool xtc__simnet_connect_arrives(struct xtc__sim *sim, struct xtc__simnet_end *server) {
    const struct xtc__simnet_route route = {server->peer->address, server->address, server->host};
    struct xtc__simnet_socket *listener = xtc__simnet_receiver(sim, &route, true);

    if (listener == NULL) {
        return false;
    }
    if (simnet_listener_is_full(listener)) {
        xtc__list_append(&listener->overflow, &server->on_listener);
    } else {
        simnet_listener_admit(sim, listener, server);
    }
    return true;
}

struct xtc__simnet_end *xtc__simnet_listener_take(struct xtc__sim *sim,
                                                  struct xtc__simnet_socket *listener) {
    struct xtc__simnet_end *server = simnet_pop_end(&listener->queue);

    listener->queued--;
    if (!xtc__list_empty(&listener->overflow)) {
        simnet_listener_admit(sim, listener, simnet_pop_end(&listener->overflow));
    }
    return server;
}

static void simnet_turn_away(struct xtc__sim *sim, struct xtc__list *ends) {
    while (!xtc__list_empty(ends)) {
        struct xtc__simnet_end *server = simnet_pop_end(ends);

        xtc__simnet_end_abort(sim, server);
        xtc__simnet_end_close(sim, server);
    }
}

void xtc__simnet_listener_stop(struct xtc__sim *sim, struct xtc__simnet_socket *listener) {
    listener->is_listening = false;
    listener->queued = 0;
    simnet_turn_away(sim, &listener->queue);
    simnet_turn_away(sim, &listener->overflow);
}

/* A Unix connect sends no packet, since it must report a missing path or a full backlog at once. */
static int simnet_connect_unix(struct xtc__sim *sim, struct xtc__simnet_socket *socket,
                               const struct xtc__address *address) {
    char path[XTC__SIMNET_PATH_BYTES];
    const struct xtc__simnet_name *name;
    struct xtc__simnet_connection *connection;
    int result = xtc__simnet_path_import(address, path);

    if (result < 0) {
        return result;
    }
    if ((name = xtc__simnet_name_find(sim->net, socket->host, path)) == NULL) {
        return -ENOENT;
    }
    if (name->socket == NULL || !name->socket->is_listening) {
        return -ECONNREFUSED;
    }
    if (simnet_listener_is_full(name->socket)) {
        return -EAGAIN;
    }
    xtc__sim_trace(sim, "connect of socket %" PRIu64 " to socket %" PRIu64, socket->fd.serial,
                   name->socket->fd.serial, 0);
    connection = xtc__simnet_connection_make(socket->host, socket->host);
    connection->name = name;
    connection->client.state = XTC__SIMNET_ESTABLISHED;
    connection->client.socket = socket;
    socket->end = &connection->client;
    simnet_listener_admit(sim, name->socket, &connection->server);
    return 0;
}

static int simnet_connect_tcp(struct xtc__sim *sim, struct xtc__simnet_socket *socket,
                              const struct xtc__address *address) {
    struct xtc__simnet_connection *connection;
    struct xtc__simnet_route route;
    int result = xtc__simnet_route(sim->net, socket, &address->storage, address->len, &route);

    if (result < 0) {
        return result;
    }
    xtc__sim_trace(sim, "connect of socket %" PRIu64 " to host %" PRIu64 ", port %" PRIu64,
                   socket->fd.serial, route.host->id, route.to.port);
    connection = xtc__simnet_connection_make(socket->host, route.host);
    connection->client.address = route.from;
    connection->server.address = route.to;
    if (!xtc__simnet_port_choose(sim->net, &connection->client)) {
        xtc__simnet_end_abort(sim, &connection->client);
        xtc__simnet_end_close(sim, &connection->client);
        return -EADDRNOTAVAIL;
    }
    connection->client.socket = socket;
    socket->end = &connection->client;
    socket->address = connection->client.address;
    (void)xtc__simnet_post(sim, socket->end, XTC__SIMNET_CONNECT, 0);
    return -EINPROGRESS;
}

int xtc__simnet_connect(struct xtc__sim *sim, struct xtc__simnet_socket *socket,
                        const struct xtc__address *address) {
    return socket->domain == AF_UNIX ? simnet_connect_unix(sim, socket, address)
                                     : simnet_connect_tcp(sim, socket, address);
}
