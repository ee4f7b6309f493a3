/*
 * A process reads a blocking socket whose peer never answers, so its loop has stopped for good.
 *
 * kind: blocking
 * culprit: licence
 * after: 3
 */
#include <sys/socket.h>
#include <unistd.h>

#include "tools/exam/service.h"

static void licence(void *arg) {
    int ends[2];
    char answer;

    (void)arg;
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    REQUIRE(write(ends[0], "?", 1) == 1);
    REQUIRE(read(ends[0], &answer, 1) == 1);
}

static void start(void) {
    spawn(1, "licence", licence, NULL);
}

int main(void) {
    return run_in_service(start);
}
