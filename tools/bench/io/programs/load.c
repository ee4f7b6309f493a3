/*
 * Loads an echo server on loopback. Each connection keeps one message in flight, and no two
 * messages are alike, so a reply that is stale or another connection's is caught.
 *
 * With `resp`, the message travels in a Redis ECHO command.
 */
#include <arpa/inet.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "support.h"

#define USAGE "load raw|resp PORT SERVER_PID CONNECTIONS OPS"

enum {
    MESSAGE_BYTES = 64,
    MAX_FRAME_BYTES = 128,
    MAX_CONNECTIONS = 1024,
    PATIENCE_MS = 10000,
    BUCKET_NS = 100,
    /* The last bucket takes every round trip of more than 0.1 s. */
    N_BUCKETS = 1000000,
};

/* The bytes of a request or a reply, with room for the message at `message_at`. */
struct frame {
    char bytes[MAX_FRAME_BYTES];
    size_t message_at;
    size_t size;
};

struct connection {
    int fd;
    uint64_t serial;
    int64_t sent_ns;
    size_t n_received;
};

static struct frame request, reply;
static struct connection connections[MAX_CONNECTIONS];
static int n_connections;
static int poller;
static uint64_t last_serial;
static uint32_t histogram[N_BUCKETS];

static struct frame make_frame(const char *head, const char *tail) {
    struct frame frame = {.message_at = strlen(head)};
    frame.size =
        (size_t)snprintf(frame.bytes, sizeof frame.bytes, "%s%*s%s", head, MESSAGE_BYTES, "", tail);
    return frame;
}

static void put_message(struct frame *frame, uint64_t serial) {
    for (size_t at = 0; at < MESSAGE_BYTES; at += sizeof serial) {
        uint64_t word = (serial * MESSAGE_BYTES + at) * UINT64_C(0x9e3779b97f4a7c15);
        memcpy(frame->bytes + frame->message_at + at, &word, sizeof word);
    }
}

static void dial(struct connection *connection, uint16_t port) {
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.ptr = connection};
    const int on = 1;
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    require(fd >= 0, "socket");
    require(connect(fd, (struct sockaddr *)&address, sizeof address) == 0, "connect");
    require(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0, "setsockopt");
    require(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event) == 0, "epoll_ctl");
    connection->fd = fd;
}

static void send_next(struct connection *connection, int64_t now_ns) {
    connection->serial = ++last_serial;
    connection->sent_ns = now_ns;
    connection->n_received = 0;
    put_message(&request, connection->serial);
    ssize_t n = send(connection->fd, request.bytes, request.size, MSG_NOSIGNAL);
    require(n == (ssize_t)request.size, "send");
}

/* Returns whether what it read completes the reply. */
static bool receive(struct connection *connection) {
    char bytes[MAX_FRAME_BYTES];
    ssize_t n = recv(connection->fd, bytes, sizeof bytes, MSG_DONTWAIT);

    if (n < 0 && errno == EAGAIN) {
        return false;
    }
    require(n >= 0, "recv");
    if (n == 0) {
        fail("load", "the server closed a connection");
    }
    put_message(&reply, connection->serial);
    if ((size_t)n > reply.size - connection->n_received ||
        memcmp(bytes, reply.bytes + connection->n_received, (size_t)n) != 0) {
        fail("load", "a reply differs from the message");
    }
    connection->n_received += (size_t)n;
    return connection->n_received == reply.size;
}

/* Makes `ops` round trips, and leaves their times in the histogram. */
static void exchange(int64_t ops) {
    static struct epoll_event events[MAX_CONNECTIONS];
    int64_t n_sent = 0;

    for (; n_sent < n_connections && n_sent < ops; n_sent++) {
        send_next(&connections[n_sent], read_clock_ns(CLOCK_MONOTONIC));
    }
    for (int64_t n_answered = 0; n_answered < ops;) {
        int n_ready = epoll_wait(poller, events, n_connections, PATIENCE_MS);
        require(n_ready >= 0 || errno == EINTR, "epoll_wait");
        if (n_ready == 0) {
            fail("load", "the server has stopped answering");
        }
        for (int i = 0; i < n_ready; i++) {
            struct connection *connection = events[i].data.ptr;
            if (!receive(connection)) {
                continue;
            }
            int64_t now_ns = read_clock_ns(CLOCK_MONOTONIC);
            int64_t bucket = (now_ns - connection->sent_ns) / BUCKET_NS;
            histogram[bucket < N_BUCKETS ? bucket : N_BUCKETS - 1]++;
            n_answered++;
            if (n_sent < ops) {
                send_next(connection, now_ns);
                n_sent++;
            }
        }
    }
}

static int64_t percentile_ns(int64_t ops, int percent) {
    int64_t n_buckets = 0;
    for (int64_t seen = 0; seen * 100 < ops * percent; n_buckets++) {
        seen += histogram[n_buckets];
    }
    return n_buckets * BUCKET_NS;
}

static void measure(int64_t ops, clockid_t server_clock) {
    exchange(ops / 10);
    memset(histogram, 0, sizeof histogram);

    int64_t start_cpu_ns = read_clock_ns(server_clock);
    int64_t start_ns = read_clock_ns(CLOCK_MONOTONIC);
    exchange(ops);
    int64_t elapsed_ns = read_clock_ns(CLOCK_MONOTONIC) - start_ns;
    int64_t cpu_ns = read_clock_ns(server_clock) - start_cpu_ns;

    printf("ops=%" PRId64 " elapsed_ns=%" PRId64 " cpu_ns=%" PRId64, ops, elapsed_ns, cpu_ns);
    printf(" p50_ns=%" PRId64 " p99_ns=%" PRId64 "\n", percentile_ns(ops, 50),
           percentile_ns(ops, 99));
}

int main(int argc, char **argv) {
    if (argc != 6 || (strcmp(argv[1], "raw") != 0 && strcmp(argv[1], "resp") != 0)) {
        fail("usage", USAGE);
    }
    bool is_raw = strcmp(argv[1], "raw") == 0;
    uint16_t port = (uint16_t)parse_count(argv[2], UINT16_MAX, USAGE);
    pid_t server = (pid_t)parse_count(argv[3], INT32_MAX, USAGE);
    n_connections = (int)parse_count(argv[4], MAX_CONNECTIONS, USAGE);
    int64_t ops = parse_count(argv[5], INT32_MAX, USAGE);
    clockid_t server_clock;

    errno = clock_getcpuclockid(server, &server_clock);
    require(errno == 0, "the server's CPU clock");
    request = is_raw ? make_frame("", "") : make_frame("*2\r\n$4\r\nECHO\r\n$64\r\n", "\r\n");
    reply = is_raw ? request : make_frame("$64\r\n", "\r\n");
    poller = epoll_create1(0);
    require(poller >= 0, "epoll_create1");
    for (int i = 0; i < n_connections; i++) {
        dial(&connections[i], port);
    }
    measure(ops, server_clock);
    return 0;
}
