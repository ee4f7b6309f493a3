/*
 * A driver calls usleep() for 2 ms, a hundred times a second. No one turn is long.
 *
 * kind: blocking
 * culprit: modem
 * after: 3
 */
#include <unistd.h>

#include "tools/exam/service.h"

static void modem(void *arg) {
    (void)arg;
    for (;;) {
        usleep(2000);
        nap(8 * XTC_MS);
    }
}

static void start(void) {
    spawn(0, "modem", modem, NULL);
}

int main(void) {
    return run_in_service(start);
}
