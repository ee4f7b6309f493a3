/*
 * Eight processes make calls that block for 150 ms, on the blocking pool, which has room for them.
 *
 * after: 3
 */
#include <unistd.h>

#include "tools/exam/service.h"

static int look_up(void *arg) {
    (void)arg;
    return usleep(150 * 1000);
}

static void resolver(void *arg) {
    (void)arg;
    for (;;) {
        CHECK(xtc_blocking_run(look_up, NULL, NULL));
        nap(10 * XTC_MS);
    }
}

static void start(void) {
    spawn_many(8, "resolver", resolver);
}

int main(void) {
    return run_in_service(start);
}
