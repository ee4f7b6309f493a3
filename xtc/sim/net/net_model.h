/*
 * The network's records, and what its files ask of each other.
 *
 * A host has one address, and loopback addresses of its own. A socket lives exactly as long as its
 * descriptor. A connection is two ends, each of which a socket may hold, and lives until both are
 * released. Its packets go straight from end to end, so only a connect or a datagram is routed.
 */
#ifndef XTC_SIM_NET_NET_MODEL_H
#define XTC_SIM_NET_NET_MODEL_H

#include <errno.h>
#include <inttypes.h>

#include "xtc/sim/net.h"
#include "xtc/sim/net/net_address.h"
#include "xtc/sim/net/net_table.h"

XTC_BEGIN_DECLS

struct xtc__sim_net {
    struct xtc__simnet_table hosts, cuts, ports, flows, names;
    struct xtc__simnet_host *first_host; /* 127.0.0.1 and ::1 */
    struct xtc__list all_hosts;
    struct xtc__list held;      /* ends whose packets wait for the heal */
    struct xtc__list datagrams; /* in flight */
    unsigned next_port;         /* within the ephemeral range */
    /* The last search for a port that failed, until one is freed. The host is 0 if none did. */
    uint32_t exhausted_host_id;
    struct xtc__simnet_endpoint exhausted_to;
};

struct xtc__simnet_host {
    struct xtc__simnet_entry entry;
    struct xtc__list link;
    struct xtc__list ends;
    struct xtc__simnet_ip ip;
    uint32_t id; /* counts from 1 */
};

/* The path of a Unix socket on one host. Like the file, it stays after the close. */
struct xtc__simnet_name {
    struct xtc__simnet_entry entry;
    struct xtc__simnet_socket *socket; /* or NULL */
    char path[XTC__SIMNET_PATH_BYTES];
};

enum { XTC__SIMNET_REUSE_ADDRESS = 1, XTC__SIMNET_REUSE_PORT = 2, XTC__SIMNET_REUSE_KINDS = 4 };

struct xtc__simnet_socket {
    struct xtc__sim_fd fd;
    int domain;
    bool is_stream, is_listening;
    bool is_v6_only;
    unsigned reuse;                /* XTC__SIMNET_REUSE_ bits */
    struct xtc__simnet_host *home; /* its maker's, which is what loopback means to it */
    struct xtc__simnet_host *host; /* the same, unless it is bound to another's address */
    struct xtc__simnet_end *end;   /* once it has connected or was accepted */

    /* Once it is bound. */
    struct xtc__simnet_endpoint address;
    struct xtc__simnet_port *port;
    struct xtc__list on_port;
    struct xtc__simnet_name *name;

    /* What it has yet to take: a listener's ends, or datagrams by their cost in bytes. */
    struct xtc__list queue;
    size_t queued, backlog;
    struct xtc__list overflow; /* ends whose connects wait for room in the backlog */
    bool has_sent_abroad;      /* a datagram, to another host */
};

enum xtc__simnet_state {
    XTC__SIMNET_UNBORN, /* a server's end, until a listener has room for it */
    XTC__SIMNET_CONNECTING,
    XTC__SIMNET_ESTABLISHED,
    XTC__SIMNET_OVER, /* it sends no more packets, and ignores any */
};

struct xtc__simnet_end {
    struct xtc__simnet_connection *connection;
    struct xtc__simnet_end *peer;
    struct xtc__simnet_socket *socket; /* NULL until it is accepted, and after the close */
    struct xtc__simnet_host *host;
    struct xtc__list on_host, on_listener, on_held;
    enum xtc__simnet_state state;
    int error; /* an errno, to be reported once */
    bool is_released, has_fin, is_read_shut, is_write_shut;

    struct xtc__simnet_endpoint address;
    struct xtc__simnet_port *port;
    struct xtc__simnet_entry *flow; /* a client's claim to its port, towards one endpoint */
    unsigned reuse;                 /* its listener's */

    struct xtc__list outgoing, received; /* packets */
    struct xtc__sim_event arrival;       /* of the first outgoing one, unless it is held */
    size_t n_received;                   /* bytes that can be read */
    size_t n_unread;                     /* bytes that it has sent and the peer has not read */
};

struct xtc__simnet_connection {
    struct xtc__simnet_end client, server;
    const struct xtc__simnet_name *name; /* NULL for TCP */
};

enum xtc__simnet_packet_kind {
    XTC__SIMNET_CONNECT,
    XTC__SIMNET_CONNECTED,
    XTC__SIMNET_DATA,
    XTC__SIMNET_FIN,
    XTC__SIMNET_RESET,
    XTC__SIMNET_STOP,   /* Unix only: the sender reads no more */
    XTC__SIMNET_HANGUP, /* Unix only: the sender has closed */
};

struct xtc__simnet_packet {
    struct xtc__list link;
    int64_t due_ns;
    enum xtc__simnet_packet_kind kind;
    uint32_t size, n_read;
    uint8_t bytes[];
};

/* The way of a connect or a datagram. */
struct xtc__simnet_route {
    struct xtc__simnet_endpoint from, to;
    struct xtc__simnet_host *host; /* that it goes to */
};

/* Leaves the node empty, so that it is harmless to do again. */
static inline void xtc__simnet_unlink(struct xtc__list *node) {
    xtc__list_remove(node);
    xtc__list_init(node);
}

/* Unlinks the first node of a list that has one. */
static inline struct xtc__list *xtc__simnet_pop(struct xtc__list *head) {
    struct xtc__list *node = head->next;

    head->next = node->next;
    head->next->prev = head;
    xtc__list_init(node);
    return node;
}

/* ---- net_hosts.c ---- */

/* It makes the network at the first call. */
struct xtc__simnet_host *xtc__simnet_own_host(struct xtc__sim *sim);

/* The host that `ip` means to `socket`. */
struct xtc__simnet_host *xtc__simnet_host_of(struct xtc__sim_net *net,
                                             const struct xtc__simnet_socket *socket,
                                             const struct xtc__simnet_ip *ip);

/* 0 or a negative errno. `from.port` is 0 for a socket that is not bound. */
int xtc__simnet_route(struct xtc__sim_net *net, const struct xtc__simnet_socket *socket,
                      const void *address, socklen_t len, struct xtc__simnet_route *out);

bool xtc__simnet_is_cut(const struct xtc__sim_net *net, const struct xtc__simnet_host *a,
                        const struct xtc__simnet_host *b);

/* ---- net_ports.c ---- */

int xtc__simnet_bind(struct xtc__sim_net *net, struct xtc__simnet_socket *socket,
                     const struct xtc__address *address);
void xtc__simnet_unbind(struct xtc__sim_net *net, struct xtc__simnet_socket *socket);

/* The listener or UDP socket at the end of `route`, or NULL. */
struct xtc__simnet_socket *xtc__simnet_receiver(const struct xtc__sim *sim,
                                                const struct xtc__simnet_route *route,
                                                bool is_stream);

/* NULL if it was never bound. */
struct xtc__simnet_name *xtc__simnet_name_find(const struct xtc__sim_net *net,
                                               const struct xtc__simnet_host *host,
                                               const char *path);

/* Gives a client's end a port. False if there is none left towards its peer. */
bool xtc__simnet_port_pick(struct xtc__sim_net *net, struct xtc__simnet_end *end);

void xtc__simnet_port_inherit(struct xtc__simnet_end *end,
                              const struct xtc__simnet_socket *listener);
void xtc__simnet_port_leave(struct xtc__sim_net *net, struct xtc__simnet_end *end);

/* ---- net_connections.c ---- */

struct xtc__simnet_connection *xtc__simnet_connection_make(struct xtc__simnet_host *client,
                                                           struct xtc__simnet_host *server);

/* Sends a packet with room for `size` bytes, which the caller fills in. */
struct xtc__simnet_packet *xtc__simnet_post(struct xtc__sim *sim, struct xtc__simnet_end *end,
                                            enum xtc__simnet_packet_kind kind, size_t size);

void xtc__simnet_end_changed(struct xtc__sim *sim, struct xtc__simnet_end *end);

/* Ends it at once, with what it has not read. The peer learns by a packet. */
void xtc__simnet_end_abort(struct xtc__sim *sim, struct xtc__simnet_end *end);

int xtc__simnet_end_shutdown(struct xtc__sim *sim, struct xtc__simnet_end *end, int how);

/* These two may free the connection. */
void xtc__simnet_end_close(struct xtc__sim *sim, struct xtc__simnet_end *end);
void xtc__simnet_connections_reset(struct xtc__sim *sim, struct xtc__simnet_host *host);

void xtc__simnet_connections_resume(struct xtc__sim *sim);
void xtc__simnet_connections_free(struct xtc__simnet_host *host);

/* ---- net_listeners.c ---- */

int xtc__simnet_connect(struct xtc__sim *sim, struct xtc__simnet_socket *socket,
                        const struct xtc__address *address);

/* The connect of the unborn `server` has arrived. False if nobody listens. */
bool xtc__simnet_knock(struct xtc__sim *sim, struct xtc__simnet_end *server);

/* Takes the first end of a queue that has one. */
struct xtc__simnet_end *xtc__simnet_listener_take(struct xtc__sim *sim,
                                                  struct xtc__simnet_socket *listener);

void xtc__simnet_listener_stop(struct xtc__sim *sim, struct xtc__simnet_socket *listener);

/* ---- net_streams.c and net_datagrams.c ---- */

size_t xtc__simnet_message_size(const struct msghdr *message);
void xtc__simnet_gather(const struct msghdr *message, uint8_t *bytes, size_t count);

uint32_t xtc__simnet_stream_readiness(const struct xtc__simnet_end *end);
int xtc__simnet_stream_take_error(struct xtc__simnet_end *end);
ssize_t xtc__simnet_stream_send(struct xtc__sim *sim, struct xtc__simnet_end *end,
                                const struct msghdr *message);
ssize_t xtc__simnet_stream_receive(struct xtc__sim *sim, struct xtc__simnet_end *end,
                                   struct msghdr *message);

ssize_t xtc__simnet_datagram_send(struct xtc__sim *sim, struct xtc__simnet_socket *socket,
                                  const struct msghdr *message);
ssize_t xtc__simnet_datagram_receive(struct xtc__sim *sim, struct xtc__simnet_socket *socket,
                                     struct msghdr *message);
void xtc__simnet_datagrams_free(struct xtc__list *datagrams);

XTC_END_DECLS

#endif
