/* How late a 1 ms sleeper wakes beside a process that spins in a region, under a 4 ms tick. */
#include <stdio.h>
#include <stdlib.h>
#include <xtc.h>

enum { SLEEPS = 1000, TICK_MS = 4, TARGET_MS = 10 };

static int64_t late_ns[SLEEPS];
static volatile int finished;

static void spinner(void *unused) {
    (void)unused;
    xtc_preempt_region_enter();
    while (!finished) {
    }
    xtc_preempt_region_leave();
}

static void sleeper(void *unused) {
    (void)unused;
    for (int i = 0; i < SLEEPS; i++) {
        int64_t due_ns = xtc_clock_mono() + XTC_MS;

        (void)xtc_proc_sleep(XTC_MS);
        late_ns[i] = xtc_clock_mono() - due_ns;
    }
    finished = 1;
}

static int compare(const void *a, const void *b) {
    int64_t difference = *(const int64_t *)a - *(const int64_t *)b;

    return (difference > 0) - (difference < 0);
}

static double percentile_ms(int percent) {
    int64_t ns = late_ns[SLEEPS * percent / 100 - 1];

    return (double)ns / XTC_MS;
}

int main(void) {
    xtc_exec_t *exec;

    if (!xtc_preempt_can_switch()) {
        (void)fprintf(stderr, "this build cannot switch in a signal handler\n");
        return 2;
    }
    xtc_preempt_set_involuntary(1);
    if (xtc_exec_init(&exec, 1) != XTC_OK ||
        xtc_exec_set_preempt(exec, TICK_MS * XTC_MS) != XTC_OK ||
        xtc_proc_spawn(xtc_exec_loop(exec, 0), spinner, NULL, NULL, NULL) != XTC_OK ||
        xtc_proc_spawn(xtc_exec_loop(exec, 0), sleeper, NULL, NULL, NULL) != XTC_OK ||
        xtc_exec_run(exec) != XTC_OK || xtc_exec_fini(exec) != XTC_OK) {
        (void)fprintf(stderr, "%s\n", xtc_last_error());
        return 2;
    }
    qsort(late_ns, SLEEPS, sizeof late_ns[0], compare);
    printf("late by: p50 %.2f ms, p99 %.2f ms, max %.2f ms (target: p99 under %d ms)\n",
           percentile_ms(50), percentile_ms(99), percentile_ms(100), TARGET_MS);
    return percentile_ms(99) < TARGET_MS ? 0 : 1;
}
