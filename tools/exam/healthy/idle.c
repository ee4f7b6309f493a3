/*
 * Nothing happens at all: every process waits, with no timeout, for work that has not come yet.
 *
 * after: 3
 */
#include "tools/exam/service.h"

static xtc_chan_t *jobs;

static void consumer(void *arg) {
    (void)arg;
    for (int job;;) {
        CHECK(xtc_chan_recv(jobs, &job, XTC_FOREVER));
    }
}

static void acceptor(void *arg) {
    int listener, fd;

    (void)arg;
    CHECK(xtc_net_listen(XTC_NET_INET, "127.0.0.1", 0, NULL, &listener));
    for (int job = 0;; job++) {
        CHECK(xtc_chan_send(jobs, &job, XTC_FOREVER));
        CHECK(xtc_net_accept_wait(listener, &fd, XTC_FOREVER));
        xtc_net_close(fd);
    }
}

static void subscriber(void *arg) {
    (void)arg;
    take_message();
}

static void start(void) {
    jobs = new_channel("jobs", 8);
    spawn_many(4, "consumer", consumer);
    spawn_many(20, "subscriber", subscriber);
    spawn(0, "acceptor", acceptor, NULL);
}

int main(void) {
    return run_bare(start);
}
