#include "tools/bench/libxtc/harness.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Set before any process runs. Only one of the two is not NULL. */
static xtc_loop_t *only_loop;
static xtc_exec_t *executor;
static int n_threads;

static const xtc_proc_opts_t migratable = {.migratable = 1};

/* Each thread goes round the loops by itself, so that placing shares no cache line. */
static _Thread_local unsigned n_placed;

void bench_run(int threads, xtc_proc_fn lead, void *arg) {
    n_threads = threads;
    if (threads == 1) {
        bench_check(xtc_loop_init(&only_loop));
        bench_spawn(lead, arg);
        bench_check(xtc_loop_run(only_loop));
        bench_check(xtc_loop_fini(only_loop));
    } else {
        bench_check(xtc_exec_init(&executor, threads));
        bench_spawn(lead, arg);
        bench_check(xtc_exec_run(executor));
        bench_check(xtc_exec_fini(executor));
    }
}

int bench_threads(void) {
    return n_threads;
}

/* Never inlined, since a caller that migrates would keep the address of the thread-local. */
__attribute__((noinline)) xtc_pid_t bench_spawn(xtc_proc_fn fn, void *arg) {
    xtc_pid_t pid = XTC_PID_NONE;
    if (only_loop != NULL) {
        bench_check(xtc_proc_spawn(only_loop, fn, arg, NULL, &pid));
    } else {
        xtc_loop_t *loop = xtc_exec_loop(executor, (int)(n_placed++ % (unsigned)n_threads));
        bench_check(xtc_proc_spawn(loop, fn, arg, &migratable, &pid));
    }
    return pid;
}

xtc_pid_t bench_spawn_here(xtc_proc_fn fn, void *arg) {
    xtc_pid_t pid = XTC_PID_NONE;
    bench_check(
        xtc_proc_spawn(xtc_loop_current(), fn, arg, only_loop != NULL ? NULL : &migratable, &pid));
    return pid;
}

xtc_pid_t bench_spawn_on(int index, xtc_proc_fn fn, void *arg, const xtc_proc_opts_t *opts) {
    xtc_loop_t *loop = only_loop != NULL ? only_loop : xtc_exec_loop(executor, index);
    xtc_pid_t pid = XTC_PID_NONE;
    bench_check(xtc_proc_spawn(loop, fn, arg, opts, &pid));
    return pid;
}

void *bench_allocate(size_t bytes) {
    void *memory = malloc(bytes);
    if (memory == NULL) {
        bench_fail("malloc", "out of memory");
    }
    return memory;
}

void bench_fail(const char *what, const char *why) {
    (void)fprintf(stderr, "workloads: %s: %s\n", what, why);
    _Exit(EXIT_FAILURE);
}

void bench_expect(const char *what, uint64_t got, uint64_t want) {
    if (got != want) {
        (void)fprintf(stderr, "workloads: %s is %" PRIu64 ", not %" PRIu64 "\n", what, got, want);
        _Exit(EXIT_FAILURE);
    }
}

void bench_expect_sum(uint64_t sum, uint64_t n) {
    /* `n` is even, and halving it first keeps the product right when it wraps. */
    bench_expect("the checksum", sum, n / 2 * (n + 1));
}
