/* The libxtc side of the benchmark: `workloads NAME OPS [THREADS]`. The method is in bench.py. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/bench/libxtc/channels.h"
#include "tools/bench/libxtc/floor.h"
#include "tools/bench/libxtc/footprint.h"
#include "tools/bench/libxtc/harness.h"
#include "tools/bench/libxtc/mixed.h"
#include "tools/bench/libxtc/shapes.h"
#include "tools/bench/libxtc/speed.h"

#define OPS_MAX UINT64_C(1000000000000)

enum { EXIT_USAGE = 2, WARM_UP_SHARE = 10, SHAPE_OPS_UNIT = 10 };

/* One of the two functions is set. */
typedef struct workload {
    const char *name;
    int64_t (*time)(uint64_t ops);
    void (*measure)(uint64_t ops);
} workload_t;

static const workload_t workloads[] = {
    {.name = "yield", .time = bench_time_yield},
    {.name = "pingpong", .time = bench_time_pingpong},
    {.name = "ring", .time = bench_time_ring},
    {.name = "fanin", .time = bench_time_fanin},
    {.name = "fanin-wait", .time = bench_time_fanin_wait},
    {.name = "spawn", .time = bench_time_spawn},
    {.name = "timeout", .time = bench_time_timeout},
    {.name = "call", .time = bench_time_call},
    {.name = "mutex", .time = bench_time_mutex},
    {.name = "tree", .time = bench_time_tree},
    {.name = "pairs", .time = bench_time_pairs},
    {.name = "uneven", .time = bench_time_uneven},
    {.name = "4k", .time = bench_time_4k},
    {.name = "64k", .time = bench_time_64k},
    {.name = "timers", .time = bench_timer_lateness},
    {.name = "trickle", .time = bench_trickle_cpu},
    {.name = "rendezvous", .time = bench_time_rendezvous},
    {.name = "mpmc", .time = bench_time_mpmc},
    {.name = "select", .time = bench_time_select},
    {.name = "group", .time = bench_time_group},
    {.name = "forkjoin", .time = bench_time_forkjoin},
    {.name = "crossing", .time = bench_time_crossing},
    {.name = "switch", .time = bench_time_switch},
    {.name = "cacheline", .time = bench_time_cacheline},
    {.name = "steps", .time = bench_time_steps},
    {.name = "parked", .measure = bench_measure_parked},
    {.name = "hibernate-at-once", .measure = bench_measure_hibernate_at_once},
    {.name = "hibernate-after-park", .measure = bench_measure_hibernate_after_park},
    {.name = "idle", .measure = bench_measure_idle},
};

#define N_WORKLOADS (sizeof workloads / sizeof workloads[0])

/* One item of a shape may take half a millisecond, so shapes are counted in a smaller unit. */
static const workload_t shape = {.name = "SHAPE:STEPS:mail|chan:pinned|migratable",
                                 .time = bench_time_shape};

static uint64_t unit_of(const workload_t *workload) {
    return workload == &shape ? SHAPE_OPS_UNIT : BENCH_OPS_UNIT;
}

typedef struct request {
    const workload_t *workload;
    uint64_t ops;
} request_t;

static void lead(void *arg) {
    const request_t *request = arg;
    const workload_t *workload = request->workload;
    if (workload->measure != NULL) {
        workload->measure(request->ops);
        return;
    }
    workload->time((request->ops / unit_of(workload) / WARM_UP_SHARE + 1) * unit_of(workload));
    int64_t elapsed_ns = workload->time(request->ops);
    printf("ops=%" PRIu64 " elapsed_ns=%" PRId64 "\n", request->ops, elapsed_ns);
}

static const workload_t *find_workload(const char *name) {
    for (size_t i = 0; i < N_WORKLOADS; i++) {
        if (strcmp(workloads[i].name, name) == 0) {
            return &workloads[i];
        }
    }
    return bench_shape_choose(name) ? &shape : NULL;
}

/* Gives 0 for anything but a number from 1 to `max`. */
static uint64_t parse_count(const char *text, uint64_t max) {
    char *end = NULL;
    uint64_t count = strtoull(text, &end, 10);
    return *end == '\0' && count <= max ? count : 0;
}

static int usage(void) {
    (void)fprintf(stderr, "usage: workloads NAME OPS [THREADS]\n  NAME:");
    for (size_t i = 0; i < N_WORKLOADS; i++) {
        (void)fprintf(stderr, " %s", workloads[i].name);
    }
    (void)fprintf(stderr,
                  " %s\n  OPS: operations, processes or idle microseconds; a multiple of %d, or "
                  "for a shape of %d\n",
                  shape.name, BENCH_OPS_UNIT, SHAPE_OPS_UNIT);
    return EXIT_USAGE;
}

int main(int argc, char **argv) {
    if (argc != 3 && argc != 4) {
        return usage();
    }
    request_t request = {.workload = find_workload(argv[1]), .ops = parse_count(argv[2], OPS_MAX)};
    int threads = argc == 4 ? (int)parse_count(argv[3], XTC_EXEC_LOOPS_MAX) : 1;
    if (request.workload == NULL || request.ops == 0 ||
        request.ops % unit_of(request.workload) != 0 || threads == 0) {
        return usage();
    }
    bench_run(threads, lead, &request);
    return EXIT_SUCCESS;
}
