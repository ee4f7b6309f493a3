#include "tools/bench/libxtc/floor.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "platforms/cpu/context.h"
#include "tools/bench/libxtc/harness.h"

enum { STACK_BYTES = 64 << 10, SPINS_PER_YIELD = 1 << 14 };

static void *stack_pointers[2];
static uint64_t switches_left;

/* Both sides run this, so that each switch returns to where the CPU predicts. */
XTC_NOINLINE static void switch_back_and_forth(void **own, void **other) {
    while (switches_left != 0) {
        switches_left--;
        xtc__context_switch(own, other);
    }
}

/* The number of switches is even, so the first side ends, and this one is abandoned. */
static void second_side(void *unused) {
    (void)unused;
    switch_back_and_forth(&stack_pointers[1], &stack_pointers[0]);
}

int64_t bench_time_switch(uint64_t ops) {
    char *stack = bench_allocate(STACK_BYTES);
    stack_pointers[1] = xtc__context_make(stack + STACK_BYTES, second_side, NULL);
    switches_left = ops;
    int64_t start_ns = xtc_clock_mono();
    switch_back_and_forth(&stack_pointers[0], &stack_pointers[1]);
    int64_t elapsed_ns = xtc_clock_mono() - start_ns;
    free(stack);
    return elapsed_ns;
}

static XTC_CACHE_ALIGNED uint64_t line[XTC_CACHE_LINE / sizeof(uint64_t)];

/* Adds 1 to the line each time that it holds `first`, `first` + 2 and so on. */
static void take_turns(uint64_t first, uint64_t ops) {
    for (uint64_t turn = first; turn < 2 * ops; turn += 2) {
        for (unsigned spins = 1; XTC_LOAD(line, ACQUIRE) != turn; spins++) {
            if (spins % SPINS_PER_YIELD == 0) {
                (void)sched_yield(); /* the two share a CPU */
            }
        }
        XTC_STORE(line, turn + 1, RELEASE);
    }
}

static void *take_odd_turns(void *ops) {
    take_turns(1, *(const uint64_t *)ops);
    return NULL;
}

int64_t bench_time_cacheline(uint64_t ops) {
    pthread_t other;
    XTC_STORE(line, 0, RELAXED);
    if (pthread_create(&other, NULL, take_odd_turns, &ops) != 0) {
        bench_fail("pthread_create", "cannot start a thread");
    }
    int64_t start_ns = xtc_clock_mono();
    take_turns(0, ops);
    (void)pthread_join(other, NULL);
    int64_t elapsed_ns = xtc_clock_mono() - start_ns;
    bench_expect("the number of turns", XTC_LOAD(line, RELAXED), 2 * ops);
    return elapsed_ns;
}
