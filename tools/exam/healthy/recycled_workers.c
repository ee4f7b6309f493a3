/*
 * Each worker retires cleanly after fifty jobs, and its supervisor starts a fresh one. There are
 * restarts all the time, and no job is lost.
 *
 * after: 6
 */
#include "tools/exam/service.h"

enum { N_RENDERERS = 3, JOBS_PER_LIFE = 50 };

static xtc_chan_t *jobs;

static void renderer(void *arg) {
    (void)arg;
    for (int i = 0; i < JOBS_PER_LIFE; i++) {
        int job;

        CHECK(xtc_chan_recv(jobs, &job, XTC_FOREVER));
        nap(3 * XTC_MS);
    }
}

static void start(void) {
    xtc_sup_opts_t opts = {.name = "renderers", .max_restarts = 100, .period_ns = XTC_SEC};
    xtc_child_spec_t children[N_RENDERERS];
    xtc_supervisor_t *supervisor;

    jobs = new_channel("jobs", 64);
    for (int i = 0; i < N_RENDERERS; i++) {
        children[i] = (xtc_child_spec_t){.fn = renderer, .policy = XTC_RESTART_PERMANENT};
    }
    children[0].name = "renderer-a";
    children[1].name = "renderer-b";
    children[2].name = "renderer-c";
    CHECK(xtc_sup_start(loop_at(1), &opts, children, N_RENDERERS, &supervisor));
    for (int job = 0;; job++) {
        CHECK(xtc_chan_send(jobs, &job, XTC_FOREVER));
        nap(5 * XTC_MS);
    }
}

int main(void) {
    return run_in_service(start);
}
