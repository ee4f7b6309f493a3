/* Reaches buggify sites, trips the guard once, and sleeps for a virtual hour. */
#include <stdio.h>
#include <xtc.h>

static void visit(void *n_on) {
    for (int i = 0; i < 3; i++) {
        *(int *)n_on += XTC_SIM_BUGGIFY("lit") + XTC_SIM_BUGGIFY("dark");
    }
    xtc_sim_nondeterminism("the moon");
    (void)xtc_proc_sleep(3600 * XTC_SEC);
}

int main(void) {
    xtc_exec_t *exec;
    int n_on = XTC_SIM_BUGGIFY("outside");

    xtc_sim_strict(0);
    if (xtc_sim_buggify_force("lit", 1) || xtc_sim_buggify_force("dark", 0) ||
        xtc_sim_exec_init(&exec, 2, 1) ||
        xtc_proc_spawn(xtc_exec_loop(exec, 1), visit, &n_on, NULL, NULL) ||
        xtc_sim_exec_run(exec, 1, 0) || xtc_exec_fini(exec)) {
        fprintf(stderr, "%s\n", xtc_last_error());
        return 1;
    }
    printf("on %d times\n", n_on);
    return 0;
}
