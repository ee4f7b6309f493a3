/*
 * The life of a connection: the packets between its ends, and how it closes.
 *
 * An end's packets arrive in order, each no sooner than its own latency allows. When a packet
 * arrives, only the receiving end may send in response, so the queue that is being delivered does
 * not change during the delivery.
 */
#include <stdlib.h>

#include "xtc/sim/net/net_model.h"

static struct xtc__simnet_packet *simnet_first_packet(const struct xtc__list *packets) {
    return XTC_CONTAINER_OF(packets->next, struct xtc__simnet_packet, link);
}

static void simnet_packets_free(struct xtc__list *packets) {
    while (!xtc__list_empty(packets)) {
        free(XTC_CONTAINER_OF(xtc__simnet_pop(packets), struct xtc__simnet_packet, link));
    }
}

static bool simnet_is_unix(const struct xtc__simnet_end *end) {
    return end->connection->name != NULL;
}

static void simnet_end_drop_received(struct xtc__simnet_end *end) {
    simnet_packets_free(&end->received);
    end->n_received = 0;
}

static void simnet_end_unlink(struct xtc__simnet_end *end) {
    simnet_packets_free(&end->outgoing);
    simnet_packets_free(&end->received);
    xtc__list_remove(&end->on_host);
    xtc__list_remove(&end->on_blocked);
}

static void simnet_connection_free(struct xtc__simnet_connection *connection) {
    simnet_end_unlink(&connection->client);
    simnet_end_unlink(&connection->server);
    free(connection);
}

/* Frees the connection if both ends are released. Nobody is left to receive its packets. */
static void simnet_free_if_released(struct xtc__sim *sim, struct xtc__simnet_end *end) {
    if (end->is_released && end->peer->is_released) {
        xtc__sim_event_cancel(sim, &end->arrival);
        xtc__sim_event_cancel(sim, &end->peer->arrival);
        simnet_connection_free(end->connection);
    }
}

void xtc__simnet_connections_free(struct xtc__simnet_host *host) {
    while (!xtc__list_empty(&host->ends)) {
        simnet_connection_free(
            XTC_CONTAINER_OF(xtc__simnet_pop(&host->ends), struct xtc__simnet_end, on_host)
                ->connection);
    }
}

struct xtc__simnet_packet *xtc__simnet_post(struct xtc__sim *sim, struct xtc__simnet_end *end,
                                            enum xtc__simnet_packet_kind kind, size_t size) {
    struct xtc__simnet_packet *packet = xtc__sim_alloc(sizeof *packet + size);

    packet->kind = kind;
    packet->size = (uint32_t)size;
    packet->due_ns = xtc__sim_after_latency(sim);
    if (xtc__list_empty(&end->outgoing)) {
        xtc__sim_event_set(sim, &end->arrival, packet->due_ns);
    }
    xtc__list_append(&end->outgoing, &packet->link);
    return packet;
}

void xtc__simnet_end_changed(struct xtc__sim *sim, struct xtc__simnet_end *end) {
    if (end->socket != NULL) {
        xtc__sim_fd_changed(sim, &end->socket->fd);
    }
}

/* ---- Endings ---- */

/* Closes both directions of an end. What it has received can still be read, before `error` is. */
static void simnet_end_finish(struct xtc__sim *sim, struct xtc__simnet_end *end, int error) {
    if (end->state == XTC__SIMNET_OVER) {
        return;
    }
    if (end->state == XTC__SIMNET_UNADMITTED) {
        end->is_released = true;
        xtc__simnet_unlink(&end->on_listener);
    }
    end->state = XTC__SIMNET_OVER;
    end->error = error;
    end->is_read_shut = true;
    end->is_write_shut = true;
    xtc__simnet_port_leave(sim->net, end);
    xtc__simnet_end_changed(sim, end);
}

static int simnet_error_of_reset(const struct xtc__simnet_end *end) {
    return end->has_fin && !simnet_is_unix(end) ? EPIPE : ECONNRESET;
}

static void simnet_end_send_reset(struct xtc__sim *sim, struct xtc__simnet_end *end) {
    if (end->state != XTC__SIMNET_OVER) {
        (void)xtc__simnet_post(sim, end, XTC__SIMNET_RESET, 0);
        simnet_end_finish(sim, end, ECONNRESET);
    }
}

void xtc__simnet_end_abort(struct xtc__sim *sim, struct xtc__simnet_end *end) {
    if (end->peer->state == XTC__SIMNET_UNADMITTED) {
        simnet_end_finish(sim, end->peer, 0);
    }
    simnet_end_drop_received(end);
    simnet_end_send_reset(sim, end);
}

static void simnet_end_finish_if_both_fins(struct xtc__sim *sim, struct xtc__simnet_end *end) {
    if (end->has_fin && end->is_write_shut && !simnet_is_unix(end)) {
        simnet_end_finish(sim, end, 0);
    }
}

static void simnet_end_shut_write(struct xtc__sim *sim, struct xtc__simnet_end *end) {
    if (!end->is_write_shut) {
        end->is_write_shut = true;
        (void)xtc__simnet_post(sim, end, XTC__SIMNET_FIN, 0);
        simnet_end_finish_if_both_fins(sim, end);
    }
}

int xtc__simnet_end_shutdown(struct xtc__sim *sim, struct xtc__simnet_end *end, int how) {
    if (end->state == XTC__SIMNET_OVER) {
        return simnet_is_unix(end) ? 0 : -ENOTCONN;
    }
    if (end->state == XTC__SIMNET_CONNECTING) {
        xtc__simnet_end_abort(sim, end);
        return 0;
    }
    if (how != SHUT_WR && !end->is_read_shut) {
        end->is_read_shut = true;
        if (simnet_is_unix(end)) {
            (void)xtc__simnet_post(sim, end, XTC__SIMNET_STOP, 0);
        }
    }
    if (how != SHUT_RD) {
        simnet_end_shut_write(sim, end);
    }
    xtc__simnet_end_changed(sim, end);
    return 0;
}

/*
 * A real connect that meets a partition or a full backlog is sent again later; here it waits
 * instead. A closed socket would not send it again, so this drops the waiting connect of a client
 * that has been closed.
 */
static void simnet_give_up_if_stalled(struct xtc__sim *sim, struct xtc__simnet_end *client) {
    if (client->is_released && client->peer->state == XTC__SIMNET_UNADMITTED &&
        (!xtc__list_empty(&client->on_blocked) || !xtc__list_empty(&client->peer->on_listener))) {
        simnet_end_finish(sim, client->peer, 0);
    }
}

void xtc__simnet_end_close(struct xtc__sim *sim, struct xtc__simnet_end *end) {
    end->socket = NULL;
    end->is_released = true;
    if (simnet_is_unix(end) && end->state != XTC__SIMNET_OVER) {
        (void)xtc__simnet_post(sim, end, XTC__SIMNET_HANGUP, 0);
        simnet_end_finish(sim, end, 0);
    } else if (end->n_received != 0) {
        simnet_end_send_reset(sim, end);
    } else {
        end->is_read_shut = true;
        simnet_end_shut_write(sim, end);
    }
    simnet_end_drop_received(end);
    xtc__simnet_port_leave(sim->net, end);
    simnet_give_up_if_stalled(sim, end);
    simnet_free_if_released(sim, end);
}

void xtc__simnet_connections_reset(struct xtc__sim *sim, struct xtc__simnet_host *host) {
    /*
     * A reset may free any of the ends, so a plain walk is not safe. Instead, each end is moved
     * from the front of the list to the back, until this marker comes to the front.
     */
    struct xtc__list last;

    xtc__list_append(&host->ends, &last);
    for (struct xtc__list *node; (node = xtc__simnet_pop(&host->ends)) != &last;) {
        struct xtc__simnet_end *end = XTC_CONTAINER_OF(node, struct xtc__simnet_end, on_host);

        xtc__list_append(&host->ends, node);
        simnet_end_finish(sim, end, simnet_error_of_reset(end));
        simnet_end_finish(sim, end->peer, simnet_error_of_reset(end->peer));
        simnet_free_if_released(sim, end);
    }
}

/* ---- Arrivals ---- */

/* Handles the arrival at `end` of any packet other than data. */
static void simnet_take_control(struct xtc__sim *sim, struct xtc__simnet_end *end,
                                enum xtc__simnet_packet_kind kind) {
    switch (kind) {
    case XTC__SIMNET_CONNECT:
        if (!xtc__simnet_connect_arrives(sim, end)) {
            simnet_end_send_reset(sim, end);
        }
        simnet_give_up_if_stalled(sim, end->peer);
        break;
    case XTC__SIMNET_CONNECTED:
        end->state = XTC__SIMNET_ESTABLISHED;
        break;
    case XTC__SIMNET_FIN:
        end->has_fin = true;
        end->is_read_shut = true;
        simnet_end_finish_if_both_fins(sim, end);
        break;
    case XTC__SIMNET_STOP:
        end->is_write_shut = true;
        break;
    case XTC__SIMNET_HANGUP:
        simnet_end_finish(sim, end, end->n_unread != 0 ? ECONNRESET : 0);
        break;
    default:
        simnet_end_finish(sim, end,
                          end->state == XTC__SIMNET_CONNECTING ? ECONNREFUSED
                                                               : simnet_error_of_reset(end));
    }
}

static void simnet_take_packet(struct xtc__sim *sim, struct xtc__simnet_end *end,
                               struct xtc__simnet_packet *packet) {
    if (end->state == XTC__SIMNET_OVER) {
        free(packet);
    } else if (packet->kind != XTC__SIMNET_DATA) {
        simnet_take_control(sim, end, packet->kind);
        free(packet);
    } else if (end->is_read_shut && end->is_write_shut && !simnet_is_unix(end)) {
        simnet_end_send_reset(sim, end);
        free(packet);
    } else {
        end->n_received += packet->size;
        xtc__list_append(&end->received, &packet->link);
    }
}

static void simnet_packets_arrive(struct xtc__sim *sim, struct xtc__sim_event *event) {
    struct xtc__simnet_end *end = XTC_CONTAINER_OF(event, struct xtc__simnet_end, arrival);

    if (xtc__simnet_is_cut(sim->net, end->host, end->peer->host)) {
        xtc__list_append(&sim->net->blocked, &end->on_blocked);
        simnet_give_up_if_stalled(sim, end);
        simnet_free_if_released(sim, end);
        return;
    }
    while (!xtc__list_empty(&end->outgoing)) {
        struct xtc__simnet_packet *packet = simnet_first_packet(&end->outgoing);

        if (packet->due_ns > xtc__sim_now(sim)) {
            xtc__sim_event_set(sim, event, packet->due_ns);
            break;
        }
        (void)xtc__simnet_pop(&end->outgoing);
        simnet_take_packet(sim, end->peer, packet);
    }
    xtc__simnet_end_changed(sim, end->peer);
    simnet_free_if_released(sim, end);
}

void xtc__simnet_connections_resume(struct xtc__sim *sim) {
    while (!xtc__list_empty(&sim->net->blocked)) {
        struct xtc__simnet_end *end = XTC_CONTAINER_OF(xtc__simnet_pop(&sim->net->blocked),
                                                       struct xtc__simnet_end, on_blocked);

        xtc__sim_event_set(sim, &end->arrival, xtc__sim_after_latency(sim));
    }
}

static void simnet_end_init(struct xtc__simnet_connection *connection, struct xtc__simnet_end *end,
                            struct xtc__simnet_host *host) {
    end->connection = connection;
    end->peer = end == &connection->client ? &connection->server : &connection->client;
    end->host = host;
    end->arrival.fire = simnet_packets_arrive;
    xtc__list_append(&host->ends, &end->on_host);
    xtc__list_init(&end->on_listener);
    xtc__list_init(&end->on_blocked);
    xtc__list_init(&end->outgoing);
    xtc__list_init(&end->received);
}

struct xtc__simnet_connection *xtc__simnet_connection_make(struct xtc__simnet_host *client,
                                                           struct xtc__simnet_host *server) {
    struct xtc__simnet_connection *connection = xtc__sim_alloc(sizeof *connection);

    simnet_end_init(connection, &connection->client, client);
    simnet_end_init(connection, &connection->server, server);
    connection->client.state = XTC__SIMNET_CONNECTING;
    return connection;
}
