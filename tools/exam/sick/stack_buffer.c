/*
 * A process keeps a buffer of 116 KiB on a stack of 128 KiB.
 *
 * kind: stack
 * culprit: packer
 * after: 3
 */
#include "tools/exam/service.h"

enum { STACK_BYTES = 128 << 10, BUFFER_BYTES = 116 << 10 };

static void packer(void *arg) {
    volatile char buffer[BUFFER_BYTES];

    (void)arg;
    for (;;) {
        for (int i = 0; i < BUFFER_BYTES; i += 64) {
            buffer[i] = 'x';
        }
        nap(100 * XTC_MS);
        REQUIRE(buffer[0] == 'x');
    }
}

static void start(void) {
    xtc_proc_opts_t opts = {.name = "packer", .stack_size = STACK_BYTES};

    spawn_with(1, &opts, packer, NULL);
}

int main(void) {
    return run_in_service(start);
}
