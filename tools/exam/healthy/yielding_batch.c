/*
 * A long computation on each loop yields every half millisecond. It is neither a hog nor a spin.
 *
 * after: 3
 * alone: yes
 */
#include "tools/exam/service.h"

static void cruncher(void *arg) {
    (void)arg;
    for (;;) {
        burn(500 * XTC_US);
        xtc_yield();
    }
}

static void start(void) {
    spawn_many(N_LOOPS, "cruncher", cruncher);
}

int main(void) {
    return run_in_service(start);
}
