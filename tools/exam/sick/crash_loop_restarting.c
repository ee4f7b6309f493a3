/*
 * A supervised process crashes five times a second, and its supervisor tolerates that.
 *
 * kind: crash_loop
 * culprit: ingester
 * after: 3
 */
#include "tools/exam/service.h"

static void ingester(void *arg) {
    (void)arg;
    nap(200 * XTC_MS);
    CHECK(xtc_exit_because(1, "record 17 has no date"));
}

static void start(void) {
    xtc_child_spec_t child = {.name = "ingester", .fn = ingester};
    xtc_sup_opts_t opts = {.max_restarts = 100, .period_ns = XTC_SEC};
    xtc_supervisor_t *supervisor;

    CHECK(xtc_sup_start(loop_at(1), &opts, &child, 1, &supervisor));
}

int main(void) {
    return run_in_service(start);
}
