/* Plays every scene once its standard input has ended. It makes one file in its directory. */
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "testdata/probes/workload/stage.h"

enum { PATIENCE_S = 120 };

/* A tracer has a buffer for each CPU, so only on one CPU is its order that of the events. */
static void stay_on_this_cpu(void) {
    cpu_set_t cpus;
    int cpu = sched_getcpu();

    REQUIRE(cpu >= 0);
    CPU_ZERO(&cpus);
    CPU_SET((size_t)cpu, &cpus);
    REQUIRE(sched_setaffinity(0, sizeof cpus, &cpus) == 0);
}

/* The scenes kill and crash processes on purpose. */
static void ignore_report(const char *line, void *unused) {
    (void)line, (void)unused;
}

int main(void) {
    printf("mode %s\n", xtc_probes_mode());
    (void)fflush(stdout);
    while (getchar() != EOF) {
    }
    (void)alarm(PATIENCE_S);
    stay_on_this_cpu();
    xtc_set_report_fn(ignore_report, NULL);
    play_procs();
    play_waits();
    play_channels();
    play_spans();
    play_sched();
    play_timers();
    play_polls();
    play_files();
    play_memory();
    play_sim();
    scene("end");
    return 0;
}
