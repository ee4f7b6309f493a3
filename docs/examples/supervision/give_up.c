/* give_up.c: a child that always crashes makes the program fail. */
#include "check.h"

static void database(void *unused) {
    (void)unused;
    xtc_exit_self(XTC_E_IO);
}

static int supervise(void *unused) {
    xtc_sup_opts_t opts = {.name = "root", .max_restarts = 2, .period_ns = 60 * XTC_SEC};
    xtc_child_spec_t child = {.name = "database", .fn = database};
    xtc_sup_result_t result;
    xtc_supervisor_t *sup;

    (void)unused;
    check(xtc_sup_start(xtc_loop_current(), &opts, &child, 1, &sup));
    check(xtc_sup_join_ex(sup, XTC_FOREVER, &result));
    if (result.gave_up) {
        printf("gave up on %s after %d restarts: reason %d\n", result.child_name, result.n_restarts,
               result.child_reason);
    }
    return result.gave_up ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(void) {
    return xtc_main(supervise, NULL, NULL);
}
