/*
 * Sixteen processes each hold one mutex across a wait of 10 ms, so nearly all are always queued.
 *
 * kind: convoy
 * culprit: booking
 * after: 3
 */
#include "tools/exam/service.h"

static xtc_amutex_t *seats;

static void booking(void *arg) {
    (void)arg;
    for (;;) {
        CHECK(xtc_amutex_lock(seats, XTC_FOREVER));
        nap(10 * XTC_MS);
        CHECK(xtc_amutex_unlock(seats));
        nap(5 * XTC_MS);
    }
}

static void start(void) {
    CHECK(xtc_amutex_create(&seats));
    spawn_many(16, "booking", booking);
}

int main(void) {
    return run_in_service(start);
}
