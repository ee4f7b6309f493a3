/*
 * A process lets samples gather in its mailbox for three seconds, and then takes them all. The
 * mailbox is nearly always growing, but never holds more than one period's samples.
 *
 * after: 10.5
 */
#include "tools/exam/service.h"

static void flusher(void *arg) {
    (void)arg;
    for (;;) {
        void *sample;

        nap(3 * XTC_SEC);
        while (xtc_recv(&sample, NULL, 0) == XTC_OK) {
            xtc_free(sample);
        }
    }
}

static void start(void) {
    xtc_proc_opts_t opts = {.name = "flusher", .mailbox_cap = 4096};
    xtc_pid_t pid = spawn_with(1, &opts, flusher, NULL);

    for (int sample = 0;; sample++) {
        CHECK(xtc_send(pid, &sample, sizeof sample));
        nap(5 * XTC_MS);
    }
}

int main(void) {
    return run_in_service(start);
}
