/*
 * All the work was spawned on one loop. Its turns are short and its queue is long, while the other
 * loop idles.
 *
 * kind: hot_loop
 * culprit: transcoder
 * after: 3
 * alone: yes
 */
#include "tools/exam/service.h"

static void transcoder(void *arg) {
    (void)arg;
    for (;;) {
        burn(500 * XTC_US);
        nap(2 * XTC_MS);
    }
}

static void start(void) {
    for (int i = 0; i < 40; i++) {
        spawn(0, "transcoder", transcoder, NULL);
    }
}

int main(void) {
    return run_in_service(start);
}
