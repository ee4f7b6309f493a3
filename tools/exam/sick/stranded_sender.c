/*
 * A channel's only receiver has ended without closing it, and its sender waits for room for ever.
 *
 * kind: blocked
 * culprit: scanner
 * after: 3
 */
#include "tools/exam/service.h"

static xtc_chan_t *pages;

static void printer(void *arg) {
    (void)arg;
    for (int page = 0; page != 5;) {
        CHECK(xtc_chan_recv(pages, &page, XTC_FOREVER));
    }
}

static void scanner(void *arg) {
    (void)arg;
    for (int page = 0;; page++) {
        CHECK(xtc_chan_send(pages, &page, XTC_FOREVER));
        nap(5 * XTC_MS);
    }
}

static void start(void) {
    pages = new_channel("pages", 4);
    spawn(0, "scanner", scanner, NULL);
    spawn(1, "printer", printer, NULL);
}

int main(void) {
    return run_in_service(start);
}
