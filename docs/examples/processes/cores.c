/* cores.c: all the work starts on one loop, and the idle ones steal it. */
#include "check.h"

enum { N_WORKERS = 100, SHARE = 100000 };

static void add_up(void *arg) {
    long *cell = arg; /* holds the first number, and gets the sum */
    long sum = 0;

    for (long n = *cell; n < *cell + SHARE; n++) {
        sum += n;
        if (n % 1000 == 0) {
            xtc_yield(); /* may return on another thread */
        }
    }
    *cell = sum;
}

int main(void) {
    xtc_proc_opts_t opts = {.migratable = 1};
    xtc_exec_t *exec;
    long cells[N_WORKERS], total = 0;

    check(xtc_exec_init(&exec, 0)); /* a loop for each usable CPU */
    for (long i = 0; i < N_WORKERS; i++) {
        cells[i] = i * SHARE;
        check(xtc_proc_spawn(xtc_exec_loop(exec, 0), add_up, &cells[i], &opts, NULL));
    }
    check(xtc_exec_run(exec));
    check(xtc_exec_fini(exec));
    for (int i = 0; i < N_WORKERS; i++) {
        total += cells[i];
    }
    printf("the total is %ld\n", total);
}
