/*
 * A process opens a file for each token that it makes, and never closes it.
 *
 * kind: descriptor_leak
 * culprit: /dev/urandom
 * after: 8
 */
#include <fcntl.h>
#include <unistd.h>

#include "tools/exam/service.h"

/* Stays under the usual limit of 1,024 descriptors. */
enum { LEAKED_MAX = 900 };

static void make_tokens(void *arg) {
    (void)arg;
    for (int i = 0; i < LEAKED_MAX; i++) {
        int fd = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
        char token[16];

        REQUIRE(fd >= 0 && read(fd, token, sizeof token) > 0);
        nap(25 * XTC_MS);
    }
}

static void start(void) {
    spawn(0, "token-maker", make_tokens, NULL);
}

int main(void) {
    return run_in_service(start);
}
