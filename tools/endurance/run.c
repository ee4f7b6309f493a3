#include "tools/endurance/run.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "tools/endurance/actor.h"
#include "tools/endurance/gauges.h"
#include "tools/endurance/onlookers.h"

#define TICK_NS (200 * XTC_US)

settings_t settings;
xtc_exec_t *executor;
atomic_ullong n_waves;

static uint64_t n_messages, n_killed;

void run_path(char path[RUN_PATH_BYTES], const char *name) {
    (void)snprintf(path, RUN_PATH_BYTES, "%s/%s", settings.folder, name);
}

static void start_actors(uint64_t *random) {
    for (uint32_t i = 0; i < N_ACTORS; i++) {
        atomic_store(&actors[i].pid, XTC_PID_NONE);
        atomic_store(&actors[i].is_closing, false);
        actors[i].index = i;
        actors[i].random = (uint64_t)draw(random, UINT32_MAX) << 32;
        actors[i].n_monitors = 0;
        actors[i].socket = -1;
        memset(actors[i].ledgers, 0, sizeof actors[i].ledgers);
    }
    for (int i = 0; i < N_ACTORS; i++) {
        xtc_proc_opts_t opts = {.name = "actor", .mailbox_cap = (size_t)1 << draw(random, 9)};
        xtc_loop_t *loop = any_place(random, &opts);
        xtc_pid_t pid;

        check(xtc_proc_spawn_monitor(loop, actor_main, &actors[i], &opts, &pid, NULL));
        atomic_store(&actors[i].pid, pid);
    }
}

static void await_the_end_of_the_wave(void) {
    for (int i = 0; i < N_ACTORS; i++) {
        void *down;
        size_t size;
        int reason;

        check(xtc_recv(&down, &size, XTC_FOREVER));
        check(xtc_down_decode(down, size, NULL, &reason));
        xtc_free(down);
        EXPECT(reason == 0 || reason == REASON_KILLED);
        n_killed += reason != 0;
    }
    channels_close();
    pools_close();
    while (!children_have_ended() || !timers_have_ended() || !connections_have_ended() ||
           !streams_have_ended() || !programs_are_reaped()) {
        check(xtc_proc_sleep(100 * XTC_US));
    }
}

/* The blocks stay reachable, so that the gauges have to notice them, and not a sanitizer. */
static void leak(void) {
    static void *volatile latest;
    void **block = xtc_malloc(4 << 20);

    if (block != NULL) {
        *block = latest;
        latest = block;
    }
}

static void lead(void *unused) {
    const int64_t start_ns = xtc_clock_mono();
    uint64_t random = settings.seed;
    int64_t elapsed_ns;

    (void)unused;
    servers_start();
    do {
        channels_open();
        pools_open();
        start_actors(&random);
        await_the_end_of_the_wave();
        n_messages += mail_audit();
        if (settings.plant == PLANT_LEAK) {
            leak();
        }
        elapsed_ns = xtc_clock_mono() - start_ns;
        gauges_read(elapsed_ns);
        atomic_fetch_add(&n_waves, 1);
    } while (elapsed_ns < settings.duration_ns);
    servers_stop();
}

/* Kills are the order of the day, also of those that hold a lock or are in a TLS handshake. */
static void report_the_unexpected(const char *line, void *unused) {
    (void)unused;
    if (strstr(line, "was killed with reason 7") == NULL && strstr(line, "holding") == NULL &&
        strstr(line, "xtc_tls_start") == NULL) {
        fail("the library reports: %s", line);
    }
}

void run_to_the_end(void) {
    xtc_loop_t *first_loop;

    check(xtc_exec_init(&executor, settings.n_loops));
    first_loop = xtc_exec_loop(executor, 0);
    if (strcmp(xtc_io_backend_name(first_loop), settings.backend) != 0) {
        fail("the backend is %s", xtc_io_backend_name(first_loop));
    }
    xtc_set_report_fn(report_the_unexpected, NULL);
    check(xtc_exec_set_preempt(executor, TICK_NS));
    xtc_preempt_set_involuntary(1);
    waits_open();
    io_open();
    check(xtc_proc_spawn(first_loop, lead, NULL, &(xtc_proc_opts_t){.name = "lead"}, NULL));
    onlookers_start();
    check(xtc_exec_run(executor));
    onlookers_stop();
    gauges_check();
    check(xtc_exec_fini(executor));
    io_close();
    waits_close();
    xtc_blocking_shutdown();
    printf("%s, %d loops: %llu waves, %" PRIu64 " messages, %" PRIu64 " actors killed",
           settings.backend, settings.n_loops, atomic_load(&n_waves), n_messages, n_killed);
    gauges_print();
    printf("\n");
}
