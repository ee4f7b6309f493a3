/*
 * The records of the simulated network, and the functions that its files share.
 *
 * A *host* has one IP address, and also its own loopback addresses. A *socket* lives exactly as
 * long as its descriptor. A *connection* has two *ends*, each of which may belong to a socket. An
 * end is *released* once no socket has it or ever will, and the connection is freed when both are.
 *
 * A connection's packets go straight from one end to the other, so only a connect or a datagram
 * needs a route. A *cut* is a partition between two hosts.
 */
#ifndef XTC_SIM_NET_NET_MODEL_H
#define XTC_SIM_NET_NET_MODEL_H

#include <errno.h>
#include <inttypes.h>

#include "xtc/base/check.h"
#include "xtc/sim/net.h"
#include "xtc/sim/net/net_address.h"
#include "xtc/sim/net/net_table.h"

struct xtc__sim_net {
    struct xtc__simnet_table hosts, cuts, ports, flows, names;
    struct xtc__simnet_host *first_host; /* 127.0.0.1 and ::1 */
    struct xtc__list all_hosts;
    struct xtc__list blocked;   /* ends whose packets wait for a partition to heal */
    struct xtc__list datagrams; /* those that have been sent and have not arrived */
    unsigned next_port;         /* the latest port tried, as an offset in the ephemeral range */
    /*
     * The host and destination of the last search for a client's port that failed, so that it is
     * not repeated. The host's id is 0 if none has failed, or if a port has been freed since.
     */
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

/* The path of a Unix socket on one host. Like a real socket file, it stays after the close. */
struct xtc__simnet_name {
    struct xtc__simnet_entry entry;
    struct xtc__simnet_socket *socket; /* NULL once the socket is closed */
    char path[XTC__SIMNET_PATH_BYTES];
};

enum { XTC__SIMNET_REUSE_ADDRESS = 1, XTC__SIMNET_REUSE_PORT = 2, XTC__SIMNET_REUSE_KINDS = 4 };

struct xtc__simnet_socket {
    struct xtc__sim_fd fd;
    int domain;
    bool is_stream, is_listening;
    bool is_v6_only;
    unsigned reuse; /* XTC__SIMNET_REUSE_ bits */
    /*
     * `home` is the host of whoever made the socket, and is what a loopback address means to it.
     * `host` is the same, unless the socket is bound to the address of another host.
     */
    struct xtc__simnet_host *home;
    struct xtc__simnet_host *host;
    struct xtc__simnet_end *end; /* NULL until it connects or is accepted */

    /* Set once the socket is bound: `port` for an IP socket, and `name` for a Unix one. */
    struct xtc__simnet_endpoint address;
    struct xtc__simnet_port *port;
    struct xtc__list on_port;
    struct xtc__simnet_name *name;

    /*
     * For a listener, `queue` has the ends that wait to be accepted, and `queued` counts them. For
     * a UDP socket it has the unread datagrams, and `queued` is the buffer space that they take.
     */
    struct xtc__list queue;
    size_t queued, backlog;
    struct xtc__list overflow; /* ends whose connects wait for room in the backlog */
    bool has_sent_off_host;    /* whether it has sent a datagram to another host */
};

enum xtc__simnet_state {
    XTC__SIMNET_UNADMITTED, /* a server's end, until a listener has room for it */
    XTC__SIMNET_CONNECTING,
    XTC__SIMNET_ESTABLISHED,
    XTC__SIMNET_OVER, /* it sends no more packets, and ignores any */
};

struct xtc__simnet_end {
    struct xtc__simnet_connection *connection;
    struct xtc__simnet_end *peer;
    struct xtc__simnet_socket *socket; /* NULL until it is accepted, and after the close */
    struct xtc__simnet_host *host;
    struct xtc__list on_host, on_listener, on_blocked;
    enum xtc__simnet_state state;
    int error; /* an errno that is reported once, or 0 */
    bool is_released, has_fin, is_read_shut, is_write_shut;

    struct xtc__simnet_endpoint address;
    struct xtc__simnet_port *port;
    /* A client's entry in `flows`, which reserves its port for connecting to one destination. */
    struct xtc__simnet_entry *flow;
    unsigned reuse; /* the XTC__SIMNET_REUSE_ bits of its listener */

    struct xtc__list outgoing, received; /* lists of packets */
    /*
     * Fires when the first outgoing packet arrives. It is not set while a partition blocks the end.
     */
    struct xtc__sim_event arrival;
    size_t n_received; /* bytes that can be read */
    size_t n_unread;   /* bytes that it has sent and the peer has not read */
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

/* Where a connect or a datagram comes from, and where it goes. */
struct xtc__simnet_route {
    struct xtc__simnet_endpoint from, to;
    struct xtc__simnet_host *host; /* the destination's host */
};

/* Removes a node from its list and leaves it empty, so that doing so again is harmless. */
static inline void xtc__simnet_unlink(struct xtc__list *node) {
    xtc__list_remove(node);
    xtc__list_init(node);
}

/* Unlinks and returns the first node of a list, which must not be empty. */
static inline struct xtc__list *xtc__simnet_pop(struct xtc__list *head) {
    struct xtc__list *node = head->next;

    XTC_ASSERT(node != head);
    head->next = node->next;
    head->next->prev = head;
    xtc__list_init(node);
    return node;
}

/* ---- net_hosts.c ---- */

/* Returns the caller's host. It makes the network if there is none yet. */
struct xtc__simnet_host *xtc__simnet_own_host(struct xtc__sim *sim);

/* Returns the host that `ip` means to `socket`, making it if the address is new. */
struct xtc__simnet_host *xtc__simnet_host_of(struct xtc__sim_net *net,
                                             const struct xtc__simnet_socket *socket,
                                             const struct xtc__simnet_ip *ip);

/*
 * Finds the route from `socket` to `address`. Returns 0 or a negative errno. `out->from.port` is 0
 * if the socket is not bound.
 */
int xtc__simnet_route(struct xtc__sim_net *net, const struct xtc__simnet_socket *socket,
                      const void *address, socklen_t len, struct xtc__simnet_route *out);

/* Whether a partition separates the two hosts. */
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

/* Returns NULL if no socket was ever bound to `path` on `host`. */
struct xtc__simnet_name *xtc__simnet_name_find(const struct xtc__sim_net *net,
                                               const struct xtc__simnet_host *host,
                                               const char *path);

/* Gives a client's end an ephemeral port. Returns false if none is left for its destination. */
bool xtc__simnet_port_choose(struct xtc__sim_net *net, struct xtc__simnet_end *end);

/* Makes a server's end share the port of its listener. */
void xtc__simnet_port_inherit(struct xtc__simnet_end *end,
                              const struct xtc__simnet_socket *listener);
/* Gives up the end's port. It does nothing if the end has none. */
void xtc__simnet_port_leave(struct xtc__sim_net *net, struct xtc__simnet_end *end);

/* ---- net_connections.c ---- */

struct xtc__simnet_connection *xtc__simnet_connection_make(struct xtc__simnet_host *client,
                                                           struct xtc__simnet_host *server);

/* Sends a packet from `end` to its peer. The caller then fills in its `size` bytes. */
struct xtc__simnet_packet *xtc__simnet_post(struct xtc__sim *sim, struct xtc__simnet_end *end,
                                            enum xtc__simnet_packet_kind kind, size_t size);

/* Calls xtc__sim_fd_changed() for the end's socket, if it has one. */
void xtc__simnet_end_changed(struct xtc__sim *sim, struct xtc__simnet_end *end);

/* Resets an end at once, and drops the bytes that it has not read. Its peer is sent a reset. */
void xtc__simnet_end_abort(struct xtc__sim *sim, struct xtc__simnet_end *end);

int xtc__simnet_end_shutdown(struct xtc__sim *sim, struct xtc__simnet_end *end, int how);

/* Releases an end, as when its socket is closed. This may free the connection. */
void xtc__simnet_end_close(struct xtc__sim *sim, struct xtc__simnet_end *end);
/* Resets both ends of every connection that has an end on `host`. This may free connections. */
void xtc__simnet_connections_reset(struct xtc__sim *sim, struct xtc__simnet_host *host);

/* After a heal, sends on the packets that partitions have blocked. */
void xtc__simnet_connections_resume(struct xtc__sim *sim);
void xtc__simnet_connections_free(struct xtc__simnet_host *host);

/* ---- net_listeners.c ---- */

int xtc__simnet_connect(struct xtc__sim *sim, struct xtc__simnet_socket *socket,
                        const struct xtc__address *address);

/* Hands a connect that has arrived at `server` to its listener. Returns false if there is none. */
bool xtc__simnet_connect_arrives(struct xtc__sim *sim, struct xtc__simnet_end *server);

/* Takes the first end from the listener's queue, which must not be empty. */
struct xtc__simnet_end *xtc__simnet_listener_take(struct xtc__sim *sim,
                                                  struct xtc__simnet_socket *listener);

/* Stops listening, and resets every connection that has not been accepted. */
void xtc__simnet_listener_stop(struct xtc__sim *sim, struct xtc__simnet_socket *listener);

/* ---- net_streams.c and net_datagrams.c ---- */

size_t xtc__simnet_message_size(const struct msghdr *message);
/* Copies the first `count` bytes of the message's buffers to `bytes`. */
void xtc__simnet_gather(const struct msghdr *message, uint8_t *bytes, size_t count);

uint32_t xtc__simnet_stream_readiness(const struct xtc__simnet_end *end);
/* Returns the end's pending error as a negative errno, or 0, and clears it. */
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

#endif
