/* Which sockets and connections use each port and Unix path of a host, and who gets its traffic. */
#include <string.h>

#include "xtc/sim/net/net_model.h"

/* Linux's default range. */
enum { SIMNET_EPHEMERAL_FIRST = 32768, SIMNET_EPHEMERAL_COUNT = 28232 };

/* A port that is in use on one host, by TCP or by UDP. */
struct xtc__simnet_port {
    struct xtc__simnet_entry entry;
    struct xtc__list sockets; /* the sockets that are bound to it, the oldest first */
    size_t n_ends;            /* how many ends of connections use it */
    size_t n_ends_by_reuse[XTC__SIMNET_REUSE_KINDS];
};

struct simnet_port_key {
    uint32_t host_id;
    uint16_t number;
    uint16_t is_stream;
};

struct simnet_flow_key {
    uint32_t host_id;
    uint16_t number;
    struct xtc__simnet_endpoint to;
};

struct simnet_name_key {
    uint32_t host_id;
    char path[XTC__SIMNET_PATH_BYTES];
};

_Static_assert(sizeof(struct simnet_flow_key) == 4 + 2 + 16 + 2, "a key has no padding");

static struct xtc__simnet_port *simnet_port_find(const struct xtc__sim_net *net,
                                                 const struct xtc__simnet_host *host,
                                                 uint16_t number, bool is_stream) {
    const struct simnet_port_key key = {host->id, number, is_stream};

    return xtc__simnet_table_find(&net->ports, &key, sizeof key);
}

static struct xtc__simnet_port *simnet_port_get(struct xtc__sim_net *net,
                                                const struct xtc__simnet_host *host,
                                                uint16_t number, bool is_stream) {
    const struct simnet_port_key key = {host->id, number, is_stream};
    struct xtc__simnet_port *port = xtc__simnet_table_find(&net->ports, &key, sizeof key);

    if (port == NULL) {
        port = xtc__simnet_table_add(&net->ports, &key, sizeof key, sizeof *port);
        xtc__list_init(&port->sockets);
    }
    return port;
}

static void simnet_port_drop_if_unused(struct xtc__sim_net *net, struct xtc__simnet_port *port) {
    if (port->n_ends == 0 && xtc__list_empty(&port->sockets)) {
        xtc__simnet_table_remove(&net->ports, &port->entry);
    }
}

/*
 * Returns the next ephemeral port to try. Cycling through the range delays the reuse of a port, and
 * tries each busy port only once in a cycle.
 */
static uint16_t simnet_port_next(struct xtc__sim_net *net) {
    net->next_port = (net->next_port + 1) % SIMNET_EPHEMERAL_COUNT;
    return (uint16_t)(SIMNET_EPHEMERAL_FIRST + net->next_port);
}

/* ---- Bound sockets ---- */

enum simnet_match { SIMNET_NO_MATCH, SIMNET_BY_V6_WILDCARD, SIMNET_BY_V4_WILDCARD, SIMNET_EXACT };

/* How well `socket`, bound to `own`, suits traffic for `ip`. */
static enum simnet_match simnet_match(const struct xtc__simnet_socket *socket,
                                      const struct xtc__simnet_ip *own,
                                      const struct xtc__simnet_ip *ip) {
    if (!xtc__simnet_ip_is_wildcard(own)) {
        return xtc__simnet_ip_equal(own, ip) ? SIMNET_EXACT : SIMNET_NO_MATCH;
    }
    if (xtc__simnet_ip_is_v4(own)) {
        return xtc__simnet_ip_is_v4(ip) ? SIMNET_BY_V4_WILDCARD : SIMNET_NO_MATCH;
    }
    return socket->is_v6_only && xtc__simnet_ip_is_v4(ip) ? SIMNET_NO_MATCH : SIMNET_BY_V6_WILDCARD;
}

/* Whether `socket` may be bound to `ip` on `port`, beside those that use the port already. */
static bool simnet_port_admits(const struct xtc__simnet_port *port,
                               const struct xtc__simnet_socket *socket,
                               const struct xtc__simnet_ip *ip) {
    /*
     * Two sockets may share a port if both have set the same reuse option. For two stream sockets,
     * that option must be SO_REUSEPORT.
     */
    unsigned beside_a_socket =
        socket->is_stream ? socket->reuse & XTC__SIMNET_REUSE_PORT : socket->reuse;

    XTC_LIST_EACH(node, &port->sockets) {
        const struct xtc__simnet_socket *other =
            XTC_CONTAINER_OF(node, struct xtc__simnet_socket, on_port);
        bool overlaps = simnet_match(socket, ip, &other->address.ip) != SIMNET_NO_MATCH ||
                        simnet_match(other, &other->address.ip, ip) != SIMNET_NO_MATCH;

        if (overlaps && (other->reuse & beside_a_socket) == 0) {
            return false;
        }
    }
    for (unsigned reuse = 0; reuse < XTC__SIMNET_REUSE_KINDS; reuse++) {
        if (port->n_ends_by_reuse[reuse] != 0 && (reuse & socket->reuse) == 0) {
            return false;
        }
    }
    return true;
}

/* Returns an ephemeral port that nothing on `host` uses, or 0 if there is none. */
static uint16_t simnet_port_unused(struct xtc__sim_net *net, const struct xtc__simnet_host *host,
                                   bool is_stream) {
    for (int i = 0; i < SIMNET_EPHEMERAL_COUNT; i++) {
        uint16_t number = simnet_port_next(net);

        if (simnet_port_find(net, host, number, is_stream) == NULL) {
            return number;
        }
    }
    return 0;
}

static int simnet_bind_port(struct xtc__sim_net *net, struct xtc__simnet_socket *socket,
                            const struct xtc__address *address) {
    struct xtc__simnet_endpoint wanted;
    struct xtc__simnet_host *host;
    struct xtc__simnet_port *port;
    int result =
        xtc__simnet_endpoint_import(socket->domain, &address->storage, address->len, &wanted);

    if (result < 0) {
        return result;
    }
    if (socket->is_v6_only && xtc__simnet_ip_is_v4(&wanted.ip)) {
        return -EINVAL;
    }
    host = xtc__simnet_host_of(net, socket, &wanted.ip);
    if (wanted.port == 0 && (wanted.port = simnet_port_unused(net, host, socket->is_stream)) == 0) {
        return -EADDRINUSE;
    }
    port = simnet_port_get(net, host, wanted.port, socket->is_stream);
    if (!simnet_port_admits(port, socket, &wanted.ip)) {
        return -EADDRINUSE;
    }
    socket->host = host;
    socket->address = wanted;
    socket->port = port;
    xtc__list_append(&port->sockets, &socket->on_port);
    return 0;
}

/*
 * Counts the sockets on `port` that match `ip` best, and returns the one at `index` among them, or
 * the newest if `index` is too large. Returns NULL if none matches.
 */
static struct xtc__simnet_socket *simnet_port_best(const struct xtc__simnet_port *port,
                                                   const struct xtc__simnet_ip *ip, size_t index,
                                                   size_t *count) {
    struct xtc__simnet_socket *chosen = NULL;
    enum simnet_match best = SIMNET_BY_V6_WILDCARD;

    *count = 0;
    XTC_LIST_EACH(node, &port->sockets) {
        struct xtc__simnet_socket *each =
            XTC_CONTAINER_OF(node, struct xtc__simnet_socket, on_port);
        enum simnet_match match = simnet_match(each, &each->address.ip, ip);

        if (match < best || (each->is_stream && !each->is_listening)) {
            continue;
        }
        *count = match > best ? 1 : *count + 1;
        best = match;
        chosen = *count - 1 <= index ? each : chosen;
    }
    return chosen;
}

struct xtc__simnet_socket *xtc__simnet_receiver(const struct xtc__sim *sim,
                                                const struct xtc__simnet_route *route,
                                                bool is_stream) {
    const struct xtc__simnet_port *port =
        simnet_port_find(sim->net, route->host, route->to.port, is_stream);
    size_t count = 0;
    struct xtc__simnet_socket *newest =
        port != NULL ? simnet_port_best(port, &route->to.ip, SIZE_MAX, &count) : NULL;
    uint64_t flow;

    if (count < 2 || (newest->reuse & XTC__SIMNET_REUSE_PORT) == 0) {
        return newest;
    }
    /*
     * SO_REUSEPORT chooses by a hash, not a draw, as one sender must always reach the same socket.
     */
    flow = xtc__sim_digest(0, &route->from.ip, sizeof route->from.ip) ^ sim->seed;
    flow = (flow + route->from.port) * UINT64_C(0x9e3779b97f4a7c15);
    return simnet_port_best(port, &route->to.ip, (size_t)(flow >> 32) % count, &count);
}

/* ---- Paths ---- */

/* Fills in the table key for a path on a host, and returns the size of the key. */
static size_t simnet_name_key(const struct xtc__simnet_host *host, const char *path,
                              struct simnet_name_key *key) {
    size_t length = strlen(path);

    key->host_id = host->id;
    memcpy(key->path, path, length + 1);
    return offsetof(struct simnet_name_key, path) + length;
}

struct xtc__simnet_name *xtc__simnet_name_find(const struct xtc__sim_net *net,
                                               const struct xtc__simnet_host *host,
                                               const char *path) {
    struct simnet_name_key key;
    size_t key_bytes = simnet_name_key(host, path, &key);

    return xtc__simnet_table_find(&net->names, &key, key_bytes);
}

static int simnet_bind_path(struct xtc__sim_net *net, struct xtc__simnet_socket *socket,
                            const struct xtc__address *address) {
    char path[XTC__SIMNET_PATH_BYTES];
    struct xtc__simnet_name *name;
    int result = xtc__simnet_path_import(address, path);

    if (result < 0) {
        return result;
    }
    if ((name = xtc__simnet_name_find(net, socket->host, path)) == NULL) {
        struct simnet_name_key key;
        size_t key_bytes = simnet_name_key(socket->host, path, &key);

        name = xtc__simnet_table_add(&net->names, &key, key_bytes, sizeof *name);
        memcpy(name->path, path, sizeof path);
    } else if (name->socket != NULL) {
        return -EADDRINUSE;
    }
    name->socket = socket;
    socket->name = name;
    return 0;
}

int xtc__simnet_bind(struct xtc__sim_net *net, struct xtc__simnet_socket *socket,
                     const struct xtc__address *address) {
    return socket->domain == AF_UNIX ? simnet_bind_path(net, socket, address)
                                     : simnet_bind_port(net, socket, address);
}

void xtc__simnet_unbind(struct xtc__sim_net *net, struct xtc__simnet_socket *socket) {
    if (socket->name != NULL && socket->name->socket == socket) {
        socket->name->socket = NULL;
    }
    if (socket->port != NULL) {
        xtc__list_remove(&socket->on_port);
        simnet_port_drop_if_unused(net, socket->port);
        socket->port = NULL;
        net->exhausted_host_id = 0;
    }
}

/* ---- The ends of connections ---- */

static void simnet_port_join(struct xtc__simnet_end *end, struct xtc__simnet_port *port,
                             unsigned reuse) {
    end->port = port;
    end->reuse = reuse;
    port->n_ends++;
    port->n_ends_by_reuse[reuse]++;
}

bool xtc__simnet_port_choose(struct xtc__sim_net *net, struct xtc__simnet_end *end) {
    if (net->exhausted_host_id == end->host->id &&
        memcmp(&net->exhausted_to, &end->peer->address, sizeof net->exhausted_to) == 0) {
        return false;
    }
    for (int i = 0; i < SIMNET_EPHEMERAL_COUNT; i++) {
        const struct simnet_flow_key key = {end->host->id, simnet_port_next(net),
                                            end->peer->address};
        struct xtc__simnet_port *port = simnet_port_get(net, end->host, key.number, true);

        if (xtc__list_empty(&port->sockets) &&
            xtc__simnet_table_find(&net->flows, &key, sizeof key) == NULL) {
            end->flow = xtc__simnet_table_add(&net->flows, &key, sizeof key, sizeof *end->flow);
            end->address.port = key.number;
            simnet_port_join(end, port, 0);
            return true;
        }
    }
    net->exhausted_host_id = end->host->id;
    net->exhausted_to = end->peer->address;
    return false;
}

void xtc__simnet_port_inherit(struct xtc__simnet_end *end,
                              const struct xtc__simnet_socket *listener) {
    simnet_port_join(end, listener->port, listener->reuse);
}

void xtc__simnet_port_leave(struct xtc__sim_net *net, struct xtc__simnet_end *end) {
    if (end->flow != NULL) {
        xtc__simnet_table_remove(&net->flows, end->flow);
        end->flow = NULL;
        net->exhausted_host_id = 0;
    }
    if (end->port != NULL) {
        end->port->n_ends--;
        end->port->n_ends_by_reuse[end->reuse]--;
        simnet_port_drop_if_unused(net, end->port);
        end->port = NULL;
    }
}
