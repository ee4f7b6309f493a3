/*
 * Each short visit starts a process that ticks once a second, and never stops it.
 *
 * kind: process_leak
 * culprit: keepalive
 * after: 14
 */
#include "tools/exam/service.h"

static void keepalive(void *arg) {
    (void)arg;
    for (;;) {
        nap(XTC_SEC);
    }
}

static void visit(void *arg) {
    (void)arg;
    spawn(1, "keepalive", keepalive, NULL);
    nap(30 * XTC_MS);
}

static void start(void) {
    for (;;) {
        spawn(0, "visit", visit, NULL);
        nap(25 * XTC_MS);
    }
}

int main(void) {
    return run_in_service(start);
}
