/*
 * A channel is always full, because its receiver takes 200 ms for an item. Each sender waits for
 * seconds.
 *
 * kind: backlog
 * culprit: notifier
 * after: 4
 */
#include "tools/exam/service.h"

static xtc_chan_t *outbox;

static void notifier(void *arg) {
    (void)arg;
    for (int letter;;) {
        CHECK(xtc_chan_recv(outbox, &letter, XTC_FOREVER));
        nap(200 * XTC_MS);
    }
}

static void signup(void *arg) {
    (void)arg;
    for (int letter = 0;; letter++) {
        CHECK(xtc_chan_send(outbox, &letter, XTC_FOREVER));
        nap(20 * XTC_MS);
    }
}

static void start(void) {
    outbox = new_channel("outbox", 32);
    spawn(1, "notifier", notifier, NULL);
    spawn_many(12, "signup", signup);
}

int main(void) {
    return run_in_service(start);
}
