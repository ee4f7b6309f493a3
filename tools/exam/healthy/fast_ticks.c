/*
 * Two processes tick every millisecond: one by sleeping, and one by the timeout of a receive.
 *
 * after: 3
 */
#include "tools/exam/service.h"

static void mixer(void *arg) {
    (void)arg;
    for (;;) {
        nap(XTC_MS);
        burn(10 * XTC_US);
    }
}

static void pacer(void *arg) {
    (void)arg;
    for (void *command;;) {
        if (xtc_recv(&command, NULL, XTC_MS) == XTC_OK) {
            xtc_free(command);
        }
        burn(10 * XTC_US);
    }
}

static void start(void) {
    spawn(0, "mixer", mixer, NULL);
    spawn(1, "pacer", pacer, NULL);
}

int main(void) {
    return run_in_service(start);
}
