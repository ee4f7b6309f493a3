/*
 * A supervisor gave up on its child two seconds ago, and the program goes on without either.
 *
 * kind: crash_loop
 * culprit: uplink
 * after: 3
 */
#include "tools/exam/service.h"

static void uplink(void *arg) {
    (void)arg;
    nap(30 * XTC_MS);
    CHECK(xtc_exit_because(2, "the password was refused"));
}

static void start(void) {
    xtc_child_spec_t child = {.name = "uplink", .fn = uplink};
    xtc_supervisor_t *supervisor;

    CHECK(xtc_sup_start(loop_at(0), NULL, &child, 1, &supervisor));
    CHECK(xtc_sup_join(supervisor, XTC_FOREVER));
}

int main(void) {
    return run_in_service(start);
}
