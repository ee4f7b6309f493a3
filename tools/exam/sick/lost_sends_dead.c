/*
 * A process goes on sending to one that has ended, and ignores the result.
 *
 * kind: lost_sends
 * culprit: thermometer
 * after: 3
 */
#include "tools/exam/service.h"

static void plotter(void *arg) {
    (void)arg;
    for (int i = 0; i < 3; i++) {
        take_message();
    }
}

static void thermometer(void *arg) {
    xtc_pid_t pid = spawn(1, "plotter", plotter, NULL);

    (void)arg;
    for (int reading = 0;; reading++) {
        (void)xtc_send(pid, &reading, sizeof reading);
        nap(10 * XTC_MS);
    }
}

static void start(void) {
    spawn(0, "thermometer", thermometer, NULL);
}

int main(void) {
    return run_in_service(start);
}
