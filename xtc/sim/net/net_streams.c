/* Reading and writing a connection. Errors are checked in the same order as on Linux. */
#include <stdlib.h>
#include <string.h>

#include "xtc/sim/net/net_model.h"

enum {
    /* How much an end may have sent that its peer has not read. It models both socket buffers. */
    SIMNET_WINDOW_BYTES = 256 * 1024,
    /* A waiting writer is woken only once there is this much room. */
    SIMNET_WRITABLE_BYTES = SIMNET_WINDOW_BYTES / 3,
};

size_t xtc__simnet_message_size(const struct msghdr *message) {
    size_t size = 0;

    for (size_t i = 0; i < (size_t)message->msg_iovlen; i++) {
        size_t length = message->msg_iov[i].iov_len;

        size = length < SIZE_MAX - size ? size + length : SIZE_MAX;
    }
    return size;
}

static size_t simnet_least(size_t a, size_t b) {
    return a < b ? a : b;
}

void xtc__simnet_gather(const struct msghdr *message, uint8_t *bytes, size_t count) {
    for (const struct iovec *iov = message->msg_iov; count != 0; iov++) {
        size_t part = simnet_least(count, iov->iov_len);

        if (part != 0) {
            memcpy(bytes, iov->iov_base, part);
        }
        bytes += part;
        count -= part;
    }
}

static size_t simnet_room(const struct xtc__simnet_end *end) {
    XTC_ASSERT(end->n_unread <= SIMNET_WINDOW_BYTES);
    return SIMNET_WINDOW_BYTES - end->n_unread;
}

uint32_t xtc__simnet_stream_readiness(const struct xtc__simnet_end *end) {
    if (end->state == XTC__SIMNET_CONNECTING) {
        return 0;
    }
    return (end->is_read_shut || end->n_received != 0 ? XTC__READY_READ : 0U) |
           (end->is_write_shut || simnet_room(end) >= SIMNET_WRITABLE_BYTES ? XTC__READY_WRITE
                                                                            : 0U) |
           (end->is_read_shut && end->is_write_shut ? XTC__READY_HUP : 0U) |
           (end->error != 0 ? XTC__READY_ERR : 0U);
}

int xtc__simnet_stream_take_error(struct xtc__simnet_end *end) {
    int error = end->error;

    end->error = 0;
    return -error;
}

/* Draws a fault. Returns how many of `count` bytes to move, or 0 if the connection was reset. */
static size_t simnet_meet_fault(struct xtc__sim *sim, struct xtc__simnet_end *end, size_t count) {
    unsigned possible = (count > 1 ? XTC_SIM_FAULT_NET_SHORT : 0) |
                        (end->state != XTC__SIMNET_OVER ? XTC_SIM_FAULT_NET_RESET : 0);
    unsigned fault = xtc__sim_fault(sim, possible);

    if (fault == XTC_SIM_FAULT_NET_RESET) {
        xtc__sim_trace(sim, "fault: reset of socket %" PRIu64, end->socket->fd.serial, 0, 0);
        xtc__simnet_end_abort(sim, end);
        return 0;
    }
    if (fault == XTC_SIM_FAULT_NET_SHORT) {
        size_t part = 1 + (size_t)xtc__sim_draw(sim, XTC__SIM_IO, count - 1);

        xtc__sim_trace(sim, "fault: socket %" PRIu64 " moves %" PRIu64 " of %" PRIu64 " bytes",
                       end->socket->fd.serial, part, count);
        return part;
    }
    return count;
}

ssize_t xtc__simnet_stream_send(struct xtc__sim *sim, struct xtc__simnet_end *end,
                                const struct msghdr *message) {
    bool is_unix = end->connection->name != NULL;
    size_t count = simnet_least(xtc__simnet_message_size(message), simnet_room(end));
    struct xtc__simnet_packet *packet;

    if (is_unix && message->msg_name != NULL) {
        return -EISCONN;
    }
    if (end->is_write_shut) {
        return end->error != 0 && !is_unix ? xtc__simnet_stream_take_error(end) : -EPIPE;
    }
    if (end->state == XTC__SIMNET_CONNECTING || simnet_room(end) == 0) {
        return -EAGAIN;
    }
    if (count == 0) {
        return 0;
    }
    if ((count = simnet_meet_fault(sim, end, count)) == 0) {
        return xtc__simnet_stream_take_error(end);
    }
    packet = xtc__simnet_post(sim, end, XTC__SIMNET_DATA, count);
    xtc__simnet_gather(message, packet->bytes, count);
    end->n_unread += count;
    xtc__sim_trace(sim, "send on socket %" PRIu64 ": %" PRIu64 " bytes, digest %" PRIx64,
                   end->socket->fd.serial, count, xtc__sim_digest(0, packet->bytes, count));
    return (ssize_t)count;
}

static void simnet_take_bytes(struct xtc__simnet_end *end, uint8_t *bytes, size_t count) {
    while (count != 0) {
        struct xtc__simnet_packet *packet =
            XTC_CONTAINER_OF(end->received.next, struct xtc__simnet_packet, link);
        size_t part = simnet_least(count, packet->size - packet->n_read);

        memcpy(bytes, packet->bytes + packet->n_read, part);
        bytes += part;
        count -= part;
        packet->n_read += (uint32_t)part;
        if (packet->n_read == packet->size) {
            (void)xtc__simnet_pop(&end->received);
            free(packet);
        }
    }
}

ssize_t xtc__simnet_stream_receive(struct xtc__sim *sim, struct xtc__simnet_end *end,
                                   struct msghdr *message) {
    size_t count = simnet_least(xtc__simnet_message_size(message), end->n_received);

    message->msg_namelen = 0;
    message->msg_flags = 0;
    if (end->n_received == 0) {
        if (!end->is_read_shut) {
            return -EAGAIN;
        }
        /* TCP keeps an error that came after the end of the stream for the next write. */
        if (end->error != 0 && (!end->has_fin || end->connection->name != NULL)) {
            return xtc__simnet_stream_take_error(end);
        }
    }
    if (count != 0 && (count = simnet_meet_fault(sim, end, count)) == 0) {
        return xtc__simnet_stream_take_error(end);
    }
    for (size_t i = 0, left = count; left != 0; i++) {
        size_t part = simnet_least(left, message->msg_iov[i].iov_len);

        simnet_take_bytes(end, message->msg_iov[i].iov_base, part);
        left -= part;
    }
    XTC_ASSERT(end->n_received <= end->peer->n_unread);
    end->n_received -= count;
    end->peer->n_unread -= count;
    xtc__sim_trace(sim, "receive on socket %" PRIu64 ": %" PRIu64 " bytes", end->socket->fd.serial,
                   count, 0);
    xtc__simnet_end_changed(sim, end->peer);
    return (ssize_t)count;
}
