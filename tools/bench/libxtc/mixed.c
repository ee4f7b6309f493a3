#include "tools/bench/libxtc/mixed.h"

#include <stdlib.h>
#include <string.h>

#include "tools/bench/libxtc/harness.h"
#include "tools/bench/libxtc/usage.h"

static uint64_t collect(uint64_t n) {
    uint64_t sum = 0;
    for (uint64_t i = 0; i < n; i++) {
        sum += bench_recv(XTC_FOREVER);
    }
    return sum;
}

/* ---- tree ---- */

enum { TREE_FANOUT = 10 };

static uint64_t sum_leaves(uint64_t first, uint64_t count);

static void tree_node(void *arg) {
    const bench_job_t job = *(const bench_job_t *)arg;
    bench_send(job.to,
               job.first == job.last ? job.first : sum_leaves(job.first, job.last - job.first + 1));
}

static uint64_t sum_leaves(uint64_t first, uint64_t count) {
    const uint64_t n_children = count < TREE_FANOUT ? count : TREE_FANOUT;
    const xtc_pid_t self = xtc_self();
    bench_job_t jobs[TREE_FANOUT];
    for (uint64_t i = 0; i < n_children; i++) {
        jobs[i] = (bench_job_t){.to = self,
                                .first = first + count * i / n_children,
                                .last = first + count * (i + 1) / n_children - 1};
        bench_spawn_here(tree_node, &jobs[i]);
    }
    return collect(n_children);
}

int64_t bench_time_tree(uint64_t ops) {
    int64_t start_ns = xtc_clock_mono();
    uint64_t sum = sum_leaves(1, ops);
    int64_t elapsed_ns = xtc_clock_mono() - start_ns;
    bench_expect_sum(sum, ops);
    return elapsed_ns;
}

/* ---- pairs ---- */

enum { PAIRS = 64 };

static void pair_server(void *arg) {
    const bench_job_t job = *(const bench_job_t *)arg;
    for (uint64_t i = job.first; i <= job.last; i += PAIRS) {
        bench_send(job.to, bench_recv(XTC_FOREVER));
    }
}

static void pair_client(void *arg) {
    const bench_job_t job = *(const bench_job_t *)arg;
    bench_job_t servers_job = {.to = xtc_self(), .first = job.first, .last = job.last};
    xtc_pid_t server = bench_spawn(pair_server, &servers_job);
    uint64_t sum = 0;
    for (uint64_t i = job.first; i <= job.last; i += PAIRS) {
        bench_send(server, i);
        sum += bench_recv(XTC_FOREVER);
    }
    bench_send(job.to, sum);
}

int64_t bench_time_pairs(uint64_t ops) {
    bench_job_t jobs[PAIRS];
    int64_t start_ns = xtc_clock_mono();
    for (uint64_t i = 0; i < PAIRS; i++) {
        jobs[i] = (bench_job_t){.to = xtc_self(), .first = i + 1, .last = ops};
        bench_spawn(pair_client, &jobs[i]);
    }
    uint64_t sum = collect(PAIRS);
    int64_t elapsed_ns = xtc_clock_mono() - start_ns;
    bench_expect_sum(sum, ops);
    return elapsed_ns;
}

/* ---- uneven ---- */

/* Every other process is heavy, so round-robin puts all of those on one of two loops. */
enum { CRUNCHERS = 50, HEAVY_SHARE = 39, STEPS_PER_UNIT = 100, UNITS_PER_TURN = 100 };

_Static_assert(CRUNCHERS / 2 * (HEAVY_SHARE + 1) == BENCH_OPS_UNIT, "the shares add up");

static void cruncher(void *arg) {
    const bench_job_t job = *(const bench_job_t *)arg;
    uint32_t state = 1;
    uint64_t done = 0;
    for (uint64_t unit = job.first; unit <= job.last; unit++) {
        for (int step = 0; step < STEPS_PER_UNIT; step++) {
            state ^= state << 13;
            state ^= state >> 17;
            state ^= state << 5;
        }
        done += state != 0;
        if (unit % UNITS_PER_TURN == 0) {
            xtc_yield();
        }
    }
    bench_send(job.to, done);
}

int64_t bench_time_uneven(uint64_t ops) {
    bench_job_t jobs[CRUNCHERS];
    int64_t start_ns = xtc_clock_mono();
    for (int i = 0; i < CRUNCHERS; i++) {
        uint64_t units = ops / BENCH_OPS_UNIT * (i % 2 == 0 ? HEAVY_SHARE : 1);
        jobs[i] = (bench_job_t){.to = xtc_self(), .first = 1, .last = units};
        bench_spawn(cruncher, &jobs[i]);
    }
    uint64_t done = collect(CRUNCHERS);
    int64_t elapsed_ns = xtc_clock_mono() - start_ns;
    bench_expect("the number of units", done, ops);
    return elapsed_ns;
}

/* ---- 4k and 64k ---- */

typedef struct copies_job {
    xtc_pid_t client;
    uint64_t ops;
    size_t words;
} copies_job_t;

static void answer_with_last_word(void *arg) {
    const copies_job_t job = *(const copies_job_t *)arg;
    for (uint64_t i = 0; i < job.ops; i++) {
        uint64_t *message = bench_recv_sized(job.words * sizeof *message, XTC_FOREVER);
        uint64_t word = message[job.words - 1];
        xtc_free(message);
        bench_send(job.client, word);
    }
}

static int64_t time_copies(uint64_t ops, size_t bytes) {
    copies_job_t job = {.client = xtc_self(), .ops = ops, .words = bytes / sizeof(uint64_t)};
    xtc_pid_t server = bench_spawn(answer_with_last_word, &job);
    uint64_t *buffer = memset(bench_allocate(bytes), 1, bytes);
    uint64_t sum = 0;
    int64_t start_ns = xtc_clock_mono();
    for (uint64_t i = 1; i <= ops; i++) {
        buffer[job.words - 1] = i;
        bench_check(xtc_send(server, buffer, bytes));
        sum += bench_recv(XTC_FOREVER);
    }
    int64_t elapsed_ns = xtc_clock_mono() - start_ns;
    free(buffer);
    bench_expect_sum(sum, ops);
    return elapsed_ns;
}

int64_t bench_time_4k(uint64_t ops) {
    return time_copies(ops, 4096);
}

int64_t bench_time_64k(uint64_t ops) {
    return time_copies(ops, 65536);
}

/* ---- timers ---- */

/* The deadlines are this far apart, in a scattered order, after as long again for the spawns. */
enum { TIMER_SPACING_NS = 10000, TIMER_SHUFFLE = 7919 };

static xtc_pid_t timers_lead;

/* Replaces its deadline with its lateness. */
static void sleeper(void *arg) {
    int64_t *time_ns = arg;
    int64_t left_ns = *time_ns - xtc_clock_mono();
    bench_check(xtc_proc_sleep(left_ns > 0 ? left_ns : 0));
    *time_ns = xtc_clock_mono() - *time_ns;
    uint64_t on_time = *time_ns >= 0;
    bench_check(xtc_send_wait(timers_lead, &on_time, sizeof on_time, XTC_FOREVER));
}

static int compare_times(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

int64_t bench_timer_lateness(uint64_t ops) {
    int64_t *times_ns = bench_allocate(ops * sizeof *times_ns);
    int64_t start_ns = xtc_clock_mono();
    timers_lead = xtc_self();
    for (uint64_t i = 0; i < ops; i++) {
        times_ns[i] = start_ns + (int64_t)(ops + i * TIMER_SHUFFLE % ops) * TIMER_SPACING_NS;
        bench_spawn(sleeper, &times_ns[i]);
    }
    bench_expect("the number of timers that were not early", collect(ops), ops);
    qsort(times_ns, ops, sizeof *times_ns, compare_times);
    int64_t p99_ns = times_ns[ops / 100 * 99];
    free(times_ns);
    return p99_ns;
}

/* ---- trickle ---- */

static void drip(void *arg) {
    const bench_job_t job = *(const bench_job_t *)arg;
    for (uint64_t i = job.first; i <= job.last; i++) {
        bench_check(xtc_proc_sleep(XTC_MS));
        bench_send(job.to, i);
    }
}

int64_t bench_trickle_cpu(uint64_t ops) {
    bench_job_t job = {.to = xtc_self(), .first = 1, .last = ops};
    int64_t before_ns = bench_cpu_usage().time_ns;
    bench_spawn(drip, &job);
    bench_expect_sum(collect(ops), ops);
    return bench_cpu_usage().time_ns - before_ns;
}
