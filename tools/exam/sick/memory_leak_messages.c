/*
 * A process never frees the messages that it receives, about 3 MB a second.
 *
 * kind: memory_leak
 * after: 9
 */
#include <string.h>

#include "tools/exam/service.h"

enum { FRAME_BYTES = 32 << 10, N_FRAMES = (128 << 20) / FRAME_BYTES };

static void decoder(void *arg) {
    (void)arg;
    for (void *frame;;) {
        CHECK(xtc_recv(&frame, NULL, XTC_FOREVER));
    }
}

static void start(void) {
    static char frame[FRAME_BYTES];
    xtc_pid_t pid = spawn(1, "decoder", decoder, NULL);

    memset(frame, 'x', sizeof frame);
    for (int i = 0; i < N_FRAMES; i++) {
        CHECK(xtc_send(pid, frame, sizeof frame));
        nap(10 * XTC_MS);
    }
}

int main(void) {
    return run_in_service(start);
}
