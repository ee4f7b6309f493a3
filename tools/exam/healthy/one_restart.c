/*
 * A supervised process crashed once, was restarted, and has run well since.
 *
 * after: 3
 */
#include "tools/exam/service.h"

static void uplink(void *arg) {
    static int n_starts;

    (void)arg;
    nap(100 * XTC_MS);
    if (++n_starts == 1) {
        CHECK(xtc_exit_because(1, "the peer reset the connection"));
    }
    for (;;) {
        nap(100 * XTC_MS);
    }
}

static void start(void) {
    xtc_child_spec_t child = {.name = "uplink", .fn = uplink};
    xtc_supervisor_t *supervisor;

    CHECK(xtc_sup_start(loop_at(1), NULL, &child, 1, &supervisor));
}

int main(void) {
    return run_in_service(start);
}
