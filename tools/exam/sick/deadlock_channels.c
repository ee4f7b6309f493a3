/*
 * A process sends a whole batch before it reads any result. Small batches work, and a large one
 * fills both channels.
 *
 * kind: deadlock
 * culprit: splitter
 * after: 3
 */
#include "tools/exam/service.h"

static xtc_chan_t *chunks, *digests;

static void hasher(void *arg) {
    (void)arg;
    for (int chunk;;) {
        CHECK(xtc_chan_recv(chunks, &chunk, XTC_FOREVER));
        CHECK(xtc_chan_send(digests, &chunk, XTC_FOREVER));
    }
}

static void splitter(void *arg) {
    (void)arg;
    for (int batch = 1;; batch *= 2) {
        for (int i = 0; i < batch; i++) {
            CHECK(xtc_chan_send(chunks, &i, XTC_FOREVER));
        }
        for (int i = 0, digest; i < batch; i++) {
            CHECK(xtc_chan_recv(digests, &digest, XTC_FOREVER));
        }
    }
}

static void start(void) {
    chunks = new_channel("chunks", 4);
    digests = new_channel("digests", 4);
    spawn(0, "splitter", splitter, NULL);
    spawn(1, "hasher", hasher, NULL);
}

int main(void) {
    return run_in_service(start);
}
