/*
 * Four hundred processes have each waited on a silent TCP connection since the start.
 *
 * after: 7
 */
#include "tools/exam/service.h"

enum { N_CONNECTIONS = 400 };

static void connection(void *arg) {
    const int *fd = arg;

    CHECK(xtc_net_wait(*fd, XTC_IO_READABLE, XTC_FOREVER, NULL));
}

static void start(void) {
    static int accepted[N_CONNECTIONS];
    int listener, port, client;

    service_start();
    CHECK(xtc_net_listen(XTC_NET_INET, "127.0.0.1", 0, NULL, &listener));
    CHECK(xtc_net_local_port(listener, &port));
    for (int i = 0; i < N_CONNECTIONS; i++) {
        CHECK(xtc_net_dial(XTC_NET_INET, "127.0.0.1", port, NULL, &client));
        CHECK(xtc_net_accept_wait(listener, &accepted[i], XTC_FOREVER));
        spawn(i % N_LOOPS, "connection", connection, &accepted[i]);
        xtc_yield();
    }
}

int main(void) {
    return run_bare(start);
}
