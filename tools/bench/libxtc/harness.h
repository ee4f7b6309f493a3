/* What every workload needs: a runtime to spawn on, checked calls and one-word messages. */
#ifndef TOOLS_BENCH_LIBXTC_HARNESS_H
#define TOOLS_BENCH_LIBXTC_HARNESS_H

#include <xtc.h>

/* OPS is a multiple of this, so that it divides evenly into laps, batches and senders. */
#define BENCH_OPS_UNIT 1000

/* A helper's share of the work: the numbers from `first` to `last`, and where they go. */
typedef struct bench_job {
    xtc_pid_t to;
    uint64_t first;
    uint64_t last;
} bench_job_t;

/* Runs `lead` as a process until all processes end: on a plain loop, or on an executor. */
void bench_run(int threads, xtc_proc_fn lead, void *arg);

int bench_threads(void);

/* With several threads the process is migratable, and goes to the next loop in turn. */
xtc_pid_t bench_spawn(xtc_proc_fn fn, void *arg);

/* The same on the caller's own loop, where Go and Tokio also put a new task. */
xtc_pid_t bench_spawn_here(xtc_proc_fn fn, void *arg);

/* A process on the loop with this index, or on the only one. With no `opts` it stays there. */
xtc_pid_t bench_spawn_on(int index, xtc_proc_fn fn, void *arg, const xtc_proc_opts_t *opts);

/* malloc(), which does not fail. */
void *bench_allocate(size_t bytes);

/* Ends the program with a failure. */
_Noreturn void bench_fail(const char *what, const char *why);

/* Fails unless `got` is `want`. */
void bench_expect(const char *what, uint64_t got, uint64_t want);

/* Fails unless `sum` is 1 + 2 + ... + `n`. */
void bench_expect_sum(uint64_t sum, uint64_t n);

static inline void bench_check(int rc) {
    if (rc != XTC_OK) {
        bench_fail(xtc_strerror(rc), xtc_last_error());
    }
}

static inline void bench_send(xtc_pid_t to, uint64_t word) {
    bench_check(xtc_send(to, &word, sizeof word));
}

/* Takes a message of exactly `want_size` bytes, for the caller to release. */
static inline void *bench_recv_sized(size_t want_size, int64_t timeout_ns) {
    void *msg = NULL;
    size_t size = 0;
    bench_check(xtc_recv(&msg, &size, timeout_ns));
    if (size != want_size) {
        bench_fail("xtc_recv", "a message has the wrong size");
    }
    return msg;
}

static inline uint64_t bench_recv(int64_t timeout_ns) {
    uint64_t *msg = bench_recv_sized(sizeof *msg, timeout_ns);
    uint64_t word = *msg;
    xtc_free(msg);
    return word;
}

#endif
