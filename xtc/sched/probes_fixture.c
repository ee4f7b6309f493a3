/* Runs processes in three lanes and under a tick, and prints what a tracer should count. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <xtc.h>

enum { N_TICKS = 20 };

static void check(int result) {
    if (result != XTC_OK) {
        fprintf(stderr, "%d: %s\n", result, xtc_last_error());
        abort();
    }
}

static void take_turns(void *n_turns) {
    for (intptr_t i = 1; i < (intptr_t)n_turns; i++) {
        xtc_yield();
    }
}

static void run_lanes(void) {
    xtc_loop_t *loop = NULL;

    check(xtc_loop_init(&loop));
    for (int lane = -1; lane < 2; lane++) {
        xtc_proc_opts_t opts = {0};
        intptr_t n_turns = 10 + lane;

        if (lane >= 0) {
            check(xtc_exec_class_create(loop, 50, 0, &opts.sched_class));
        }
        check(xtc_proc_spawn(loop, take_turns, (void *)n_turns, &opts, NULL));
        printf("@lane[%d]: %" PRIdPTR "\n", lane, n_turns);
    }
    check(xtc_loop_run(loop));
    check(xtc_loop_fini(loop));
}

static void spin(void *unused) {
    (void)unused;
    while (xtc_preempt_ticks() < N_TICKS) {
    }
    xtc_preempt_region_enter();
    while (xtc_preempt_switches() < N_TICKS) {
    }
    xtc_preempt_region_leave();
}

static void run_ticks(void) {
    xtc_exec_t *exec = NULL;

    check(xtc_exec_init(&exec, 1));
    check(xtc_exec_set_preempt(exec, XTC_MS));
    xtc_preempt_set_involuntary(1);
    check(xtc_proc_spawn(xtc_exec_loop(exec, 0), spin, NULL, NULL, NULL));
    check(xtc_exec_run(exec));
    check(xtc_exec_fini(exec));
    printf("@tick[0]: %" PRIu64 "\n", xtc_preempt_ticks() - xtc_preempt_switches());
    printf("@tick[1]: %" PRIu64 "\n", xtc_preempt_switches());
}

int main(void) {
    run_lanes();
    run_ticks();
    puts("finished");
    return 0;
}
