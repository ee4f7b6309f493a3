#include "tools/bench/libxtc/footprint.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "tools/bench/libxtc/harness.h"
#include "tools/bench/libxtc/usage.h"

#define SETTLE_NS (100 * XTC_MS)

enum { ROLL_CALL_BATCH = BENCH_OPS_UNIT, IDLE_PROCS = 1000 };

/* The processes under measure. One crowd exists in a run of the program. */
static struct {
    xtc_pid_t lead;
    xtc_pid_t *pids;
    uint64_t size;
    /* A counter, not messages, so that waiting for the crowd takes no memory. */
    _Atomic uint64_t arrivals;
} crowd;

/* ---- What the crowd runs ---- */

static void answer(void *arg) {
    (void)arg;
    bench_send(crowd.lead, bench_recv(XTC_FOREVER));
}

static void park(void *arg) {
    atomic_fetch_add(&crowd.arrivals, 1);
    answer(arg);
}

static void hibernate(void *arg) {
    atomic_fetch_add(&crowd.arrivals, 1);
    bench_check(xtc_proc_hibernate(answer, arg));
}

static void park_then_hibernate(void *arg) {
    atomic_fetch_add(&crowd.arrivals, 1);
    bench_recv(XTC_FOREVER);
    hibernate(arg);
}

/* ---- What the lead runs ---- */

/* Makes the list of pids resident beforehand: it is the benchmark's memory, not the runtime's. */
static void crowd_prepare(uint64_t size) {
    crowd.lead = xtc_self();
    crowd.size = size;
    crowd.pids = calloc(size, sizeof *crowd.pids);
    if (crowd.pids == NULL) {
        bench_fail("calloc", "out of memory");
    }
    for (uint64_t i = 0; i < size; i++) {
        crowd.pids[i] = crowd.lead;
    }
}

static void crowd_await(void) {
    while (atomic_load(&crowd.arrivals) < crowd.size) {
        bench_check(xtc_proc_sleep(XTC_MS));
    }
    atomic_store(&crowd.arrivals, 0);
    bench_check(xtc_proc_sleep(SETTLE_NS));
}

static void crowd_start(xtc_proc_fn fn) {
    for (uint64_t i = 0; i < crowd.size; i++) {
        crowd.pids[i] = bench_spawn(fn, NULL);
    }
    crowd_await();
}

static void crowd_nudge(void) {
    for (uint64_t i = 0; i < crowd.size; i++) {
        bench_send(crowd.pids[i], 0);
    }
    crowd_await();
}

/* Has each process answer and end, in batches that the lead's mailbox holds. */
static void crowd_dismiss(void) {
    uint64_t sum = 0;
    for (uint64_t done = 0; done < crowd.size; done += ROLL_CALL_BATCH) {
        for (uint64_t i = done; i < done + ROLL_CALL_BATCH; i++) {
            bench_send(crowd.pids[i], i + 1);
        }
        for (int i = 0; i < ROLL_CALL_BATCH; i++) {
            sum += bench_recv(XTC_FOREVER);
        }
    }
    bench_expect_sum(sum, crowd.size);
    free(crowd.pids);
}

static void measure_memory(uint64_t n, xtc_proc_fn fn) {
    crowd_prepare(n);
    bench_memory_t before = bench_memory_usage();
    crowd_start(fn);
    if (fn == park_then_hibernate) {
        crowd_nudge();
    }
    bench_memory_t after = bench_memory_usage();
    printf("ops=%" PRIu64 " resident_bytes=%" PRId64 " page_table_bytes=%" PRId64 "\n", n,
           after.resident_bytes - before.resident_bytes,
           after.page_table_bytes - before.page_table_bytes);
    crowd_dismiss();
}

void bench_measure_parked(uint64_t n) {
    measure_memory(n, park);
}

void bench_measure_hibernate_at_once(uint64_t n) {
    measure_memory(n, hibernate);
}

void bench_measure_hibernate_after_park(uint64_t n) {
    measure_memory(n, park_then_hibernate);
}

void bench_measure_idle(uint64_t duration_us) {
    crowd_prepare(IDLE_PROCS);
    crowd_start(park);
    bench_cpu_t before = bench_cpu_usage();
    bench_check(xtc_proc_sleep((int64_t)duration_us * XTC_US));
    bench_cpu_t after = bench_cpu_usage();
    printf("ops=%" PRIu64 " cpu_ns=%" PRId64 " sleeps=%" PRId64 "\n", duration_us,
           after.time_ns - before.time_ns, after.sleeps - before.sleeps);
    crowd_dismiss();
}
