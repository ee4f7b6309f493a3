/*
 * A process computes for 35 ms at a time, five times a second.
 *
 * kind: hog
 * culprit: thumbnailer
 * after: 3
 * alone: yes
 */
#include "tools/exam/service.h"

static void thumbnailer(void *arg) {
    (void)arg;
    for (;;) {
        burn(35 * XTC_MS);
        nap(165 * XTC_MS);
    }
}

static void start(void) {
    spawn(1, "thumbnailer", thumbnailer, NULL);
}

int main(void) {
    return run_in_service(start);
}
