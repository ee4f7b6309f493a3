/* workers.c: four workers share a channel of jobs, and stop when it is closed. */
#include <stdatomic.h>

#include "check.h"

static atomic_long total;

static int worker(void *jobs) {
    long job;
    int result;

    while ((result = xtc_chan_recv(jobs, &job, XTC_FOREVER)) == XTC_OK) {
        total += job * job;
    }
    return result == XTC_E_CLOSED ? XTC_OK : result;
}

static int dispatcher(void *unused) {
    xtc_chan_t *jobs;
    xtc_group_t *workers;

    (void)unused;
    check(xtc_chan_create(sizeof(long), 64, &(xtc_chan_opts_t){.name = "jobs"}, &jobs));
    check(xtc_group_create(&(xtc_group_opts_t){.name = "workers"}, &workers));
    for (int i = 0; i < 4; i++) {
        check(xtc_group_spawn(workers, worker, jobs));
    }
    for (long job = 1; job <= 1000; job++) {
        check(xtc_chan_send(jobs, &job, XTC_FOREVER));
    }
    check(xtc_chan_close(jobs));
    check(xtc_group_join(workers));
    xtc_chan_destroy(jobs);
    printf("the squares add up to %ld\n", (long)total);
    return 0;
}

int main(void) {
    return xtc_main(dispatcher, NULL, NULL);
}
