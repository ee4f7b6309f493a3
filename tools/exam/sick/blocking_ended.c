/*
 * A process blocked its loop for 200 ms and then ended, so only the history has its name.
 *
 * kind: blocking
 * culprit: migration
 * after: 4
 */
#include <unistd.h>

#include "tools/exam/service.h"

static void migration(void *arg) {
    (void)arg;
    nap(100 * XTC_MS);
    usleep(200 * 1000);
}

static void start(void) {
    spawn(0, "migration", migration, NULL);
}

int main(void) {
    return run_in_service(start);
}
