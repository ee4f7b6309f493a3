/*
 * A channel's only sender has crashed without closing it, and its receiver waits for the rest for
 * ever.
 *
 * kind: blocked
 * culprit: totaliser
 * after: 3
 */
#include "tools/exam/service.h"

static xtc_chan_t *rows;

static void importer(void *arg) {
    (void)arg;
    for (int row = 0; row < 5; row++) {
        CHECK(xtc_chan_send(rows, &row, XTC_FOREVER));
        nap(5 * XTC_MS);
    }
    CHECK(xtc_exit_because(1, "row 5 is malformed"));
}

static void totaliser(void *arg) {
    int row;

    (void)arg;
    while (xtc_chan_recv(rows, &row, XTC_FOREVER) == XTC_OK) {
        burn(20 * XTC_US);
    }
}

static void start(void) {
    rows = new_channel("rows", 4);
    spawn(0, "importer", importer, NULL);
    spawn(1, "totaliser", totaliser, NULL);
}

int main(void) {
    return run_in_service(start);
}
