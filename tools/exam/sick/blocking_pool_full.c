/*
 * Sixteen processes make calls of 100 ms on a blocking pool of two threads.
 *
 * kind: pool
 * culprit: resolver
 * after: 3
 */
#include <unistd.h>

#include "tools/exam/service.h"

static int look_up(void *arg) {
    (void)arg;
    return usleep(100 * 1000);
}

static void resolver(void *arg) {
    (void)arg;
    for (;;) {
        CHECK(xtc_blocking_run(look_up, NULL, NULL));
    }
}

static void start(void) {
    CHECK(xtc_blocking_pool_size(2));
    spawn_many(16, "resolver", resolver);
}

int main(void) {
    return run_in_service(start);
}
