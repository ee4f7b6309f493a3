/*
 * Connections, each with a process and two descriptors, arrive for three seconds and then stay.
 *
 * after: 8
 */
#include <sys/socket.h>

#include "tools/exam/service.h"

enum { N_CONNECTIONS = 200 };

static int ends[N_CONNECTIONS][2];

static void connection(void *arg) {
    const int *fd = arg;
    size_t n_read;

    for (char byte;;) {
        CHECK(xtc_net_read(*fd, &byte, 1, &n_read, XTC_FOREVER));
    }
}

static void start(void) {
    for (int i = 0; i < N_CONNECTIONS; i++) {
        REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends[i]) == 0);
        spawn(i % N_LOOPS, "connection", connection, &ends[i][0]);
        nap(15 * XTC_MS);
    }
    for (int i = 0;; i = (i + 1) % N_CONNECTIONS) {
        CHECK(xtc_net_write(ends[i][1], "x", 1, NULL, XTC_FOREVER));
        nap(50 * XTC_MS);
    }
}

int main(void) {
    return run_in_service(start);
}
