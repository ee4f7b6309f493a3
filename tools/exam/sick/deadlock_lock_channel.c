/*
 * A process holds a mutex while it sends to a full channel, whose receiver needs that mutex.
 *
 * kind: deadlock
 * culprit: publisher
 * after: 3
 */
#include "tools/exam/service.h"

static xtc_amutex_t *topics;
static xtc_chan_t *events;

static void publisher(void *arg) {
    (void)arg;
    for (int batch = 1;; batch *= 2) {
        CHECK(xtc_amutex_lock(topics, XTC_FOREVER));
        for (int i = 0; i < batch; i++) {
            CHECK(xtc_chan_send(events, &i, XTC_FOREVER));
        }
        CHECK(xtc_amutex_unlock(topics));
        nap(10 * XTC_MS);
    }
}

static void courier(void *arg) {
    (void)arg;
    for (int event;;) {
        CHECK(xtc_chan_recv(events, &event, XTC_FOREVER));
        CHECK(xtc_amutex_lock(topics, XTC_FOREVER));
        CHECK(xtc_amutex_unlock(topics));
    }
}

static void start(void) {
    CHECK(xtc_amutex_create(&topics));
    events = new_channel("events", 4);
    spawn(0, "publisher", publisher, NULL);
    spawn(1, "courier", courier, NULL);
}

int main(void) {
    return run_in_service(start);
}
