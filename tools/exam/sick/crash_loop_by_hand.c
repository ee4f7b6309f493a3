/*
 * A consumer dies of the same bad record each time. No supervisor is involved: a process monitors
 * it, and starts it again after a pause.
 *
 * kind: crash_loop
 * culprit: consumer
 * after: 5
 */
#include "tools/exam/service.h"

static void consumer(void *arg) {
    (void)arg;
    nap(30 * XTC_MS);
    CHECK(xtc_exit_because(XTC_E_INVAL, "the record at offset 4711 has no key"));
}

static void keeper(void *arg) {
    (void)arg;
    for (;;) {
        xtc_proc_opts_t opts = {.name = "consumer"};
        xtc_pid_t pid;
        uint64_t ref;

        CHECK(xtc_proc_spawn_monitor(loop_at(1), consumer, NULL, &opts, &pid, &ref));
        take_message();
        nap(250 * XTC_MS);
    }
}

static void start(void) {
    spawn(0, "keeper", keeper, NULL);
}

int main(void) {
    return run_in_service(start);
}
