/*
 * A bounded channel is always full, because it paces a bulk reader. No item waits for long.
 *
 * after: 3
 */
#include "tools/exam/service.h"

static xtc_chan_t *blocks;

static void reader(void *arg) {
    (void)arg;
    for (int block = 0;; block++) {
        CHECK(xtc_chan_send(blocks, &block, XTC_FOREVER));
    }
}

static void uploader(void *arg) {
    (void)arg;
    for (int block;;) {
        CHECK(xtc_chan_recv(blocks, &block, XTC_FOREVER));
        nap(2 * XTC_MS);
    }
}

static void start(void) {
    blocks = new_channel("blocks", 8);
    spawn(0, "reader", reader, NULL);
    spawn(1, "uploader", uploader, NULL);
}

int main(void) {
    return run_in_service(start);
}
