/*
 * A log goes to a blocking pipe whose reader is slow. Most writes return at once, but one in
 * sixteen finds the pipe full and stops its loop for about 90 ms.
 *
 * kind: blocking
 * culprit: access-log
 * after: 4
 */
#include "tools/exam/service.h"

#include <pthread.h>
#include <unistd.h>

static int ends[2];

static void *collector(void *arg) {
    (void)arg;
    for (char page[4096];;) {
        REQUIRE(read(ends[0], page, sizeof page) > 0);
        usleep(120 * 1000);
    }
    return NULL;
}

static void access_log(void *arg) {
    static const char line[256] = "GET / 200";

    (void)arg;
    for (;;) {
        for (int i = 0; i < 4; i++) {
            REQUIRE(write(ends[1], line, sizeof line) > 0);
        }
        nap(7 * XTC_MS);
    }
}

static void start(void) {
    pthread_t thread;

    REQUIRE(pipe(ends) == 0);
    REQUIRE(pthread_create(&thread, NULL, collector, NULL) == 0);
    spawn(0, "access-log", access_log, NULL);
}

int main(void) {
    return run_in_service(start);
}
