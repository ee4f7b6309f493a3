/*
 * Every loop is busy all the time, with short turns of useful work.
 *
 * after: 3
 * alone: yes
 */
#include "tools/exam/service.h"

static void transcoder(void *arg) {
    (void)arg;
    for (;;) {
        burn(300 * XTC_US);
        nap(XTC_MS);
    }
}

static void start(void) {
    spawn_many(12 * N_LOOPS, "transcoder", transcoder);
}

int main(void) {
    return run_in_service(start);
}
