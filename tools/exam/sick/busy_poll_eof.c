/*
 * A reader takes the end of its stream for "nothing yet". The peer has gone, so the socket is
 * always ready, and the reader spins.
 *
 * kind: busy_poll
 * culprit: feed-reader
 * alone: yes
 */
#include "tools/exam/service.h"

#include <sys/socket.h>
#include <unistd.h>

static int ends[2];

static void feed_reader(void *arg) {
    (void)arg;
    for (char quote[64];;) {
        uint32_t events;

        CHECK(xtc_proc_wait_fd(ends[0], XTC_IO_READABLE, XTC_FOREVER, &events));
        if (read(ends[0], quote, sizeof quote) > 0) {
            burn(20 * XTC_US);
        }
    }
}

static void start(void) {
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    spawn(1, "feed-reader", feed_reader, NULL);
    for (int i = 0; i < 10; i++) {
        REQUIRE(write(ends[1], "42", 2) == 2);
        nap(20 * XTC_MS);
    }
    REQUIRE(close(ends[1]) == 0);
}

int main(void) {
    return run_in_service(start);
}
