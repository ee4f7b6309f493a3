/*
 * A process opens a socket for each report, and its error path, taken every other time, does not
 * close it.
 *
 * kind: descriptor_leak
 * culprit: socket
 * after: 8
 */
#include "tools/exam/service.h"

/* Stays under the usual limit of 1,024 descriptors. */
enum { N_REPORTS = 1800 };

static void reporter(void *arg) {
    (void)arg;
    for (int i = 0; i < N_REPORTS; i++) {
        bool has_failed = i % 2 == 0;
        int fd;

        nap(15 * XTC_MS);
        CHECK(xtc_net_udp_open(XTC_NET_INET, "127.0.0.1", 0, NULL, &fd));
        if (has_failed) {
            continue;
        }
        xtc_net_close(fd);
    }
}

static void start(void) {
    spawn(1, "reporter", reporter, NULL);
}

int main(void) {
    return run_in_service(start);
}
