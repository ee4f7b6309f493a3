/*
 * Answers each Redis request with the same bytes, and never sleeps while it has a client. So its
 * rate is the limit of the load itself. Usage: canned get|set
 */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support.h"

enum { MAX_EVENTS = 256, READ_BYTES = 4096, MAX_REPLY_BYTES = 9 };

static int listen_on_loopback(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    const int on = 1;
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    require(fd >= 0 && setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
                bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, SOMAXCONN) == 0 &&
                getsockname(fd, (struct sockaddr *)&address, &size) == 0,
            "listening");
    printf("127.0.0.1:%d\n", ntohs(address.sin_port));
    (void)fflush(stdout);
    return fd;
}

static void watch(int poller, int fd) {
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};

    require(fd >= 0 && epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event) == 0, "watching a socket");
}

/* In redis-benchmark's requests only the first byte is a star. False once the client has gone. */
static bool answer(int fd, const char *reply) {
    static char in[READ_BYTES], out[READ_BYTES * MAX_REPLY_BYTES + 1];
    ssize_t n = recv(fd, in, sizeof in, 0);
    char *end = out;

    for (ssize_t i = 0; i < n; i++) {
        end = in[i] == '*' ? stpcpy(end, reply) : end;
    }
    return n > 0 && send(fd, out, (size_t)(end - out), MSG_NOSIGNAL) == end - out;
}

int main(int argc, char **argv) {
    const char *reply = argc > 1 && strcmp(argv[1], "get") == 0 ? "$3\r\nxxx\r\n" : "+OK\r\n";
    int poller = epoll_create1(0);
    int listener = listen_on_loopback();
    struct epoll_event events[MAX_EVENTS];

    watch(poller, listener);
    for (int n_clients = 0;;) {
        int n_ready = epoll_wait(poller, events, MAX_EVENTS, n_clients != 0 ? 0 : -1);

        for (int i = 0; i < n_ready; i++) {
            if (events[i].data.fd == listener) {
                watch(poller, accept(listener, NULL, NULL));
                n_clients++;
            } else if (!answer(events[i].data.fd, reply)) {
                (void)close(events[i].data.fd);
                n_clients--;
            }
        }
    }
}
