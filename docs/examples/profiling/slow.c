/* slow.c: four workers serve 400 requests, hardly faster than one would. */
#include "check.h"

/* So that each keeps a frame of its own in this small program. */
#define STEP __attribute__((noinline)) static

static xtc_amutex_t *ledger;
static unsigned n_served;

STEP void checksum(void) {
    for (volatile unsigned i = 0, sum = 0; i < 200000; i++) {
        sum = sum * 31 + i;
    }
}

STEP void flush_to_disk(void) {
    check(xtc_proc_sleep(2 * XTC_MS));
}

STEP void record(void) {
    check(xtc_amutex_lock(ledger, XTC_FOREVER));
    n_served++;
    flush_to_disk();
    check(xtc_amutex_unlock(ledger));
}

static void worker(void *unused) {
    (void)unused;
    for (int request = 0; request < 100; request++) {
        checksum();
        record();
    }
}

int main(void) {
    xtc_proc_opts_t opts = {.name = "worker"};
    xtc_loop_t *loop;

    check(xtc_loop_init(&loop));
    check(xtc_amutex_create(&ledger));
    for (int i = 0; i < 4; i++) {
        check(xtc_proc_spawn(loop, worker, NULL, &opts, NULL));
    }
    check(xtc_loop_run(loop));
    printf("served %u requests\n", n_served);
    xtc_amutex_destroy(ledger);
    return xtc_loop_fini(loop);
}
