/*
 * What an operation costs among 10,000 to a million of its kind, beside what a cache miss costs in
 * as many pages. Each figure is the median of some rounds of a million operations.
 */
#include <stdio.h>
#include <stdlib.h>

#include "tools/bench/libxtc/harness.h"

enum { OPS = 1000000, ROUNDS = 5, PAGE_WORDS = 512, LINE_WORDS = 8 };

/* Visits every number below `n`, a power of ten, in an order that no prefetcher follows. */
static uint64_t scattered(uint64_t i, uint64_t n) {
    return i % n * UINT64_C(2654435761) % n;
}

static int compare(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* `round` does OPS operations, and returns the time that they took. */
static double median_ns(int64_t (*round)(void *state, uint64_t n), void *state, uint64_t n) {
    int64_t times_ns[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        times_ns[i] = round(state, n);
    }
    qsort(times_ns, ROUNDS, sizeof *times_ns, compare);
    const int64_t middle_ns = times_ns[ROUNDS / 2];
    return (double)middle_ns / OPS;
}

/* ---- a miss ---- */

static uint64_t word_in_page(uint64_t page) {
    return page * PAGE_WORDS + page % (PAGE_WORDS / LINE_WORDS) * LINE_WORDS;
}

static int64_t chase(void *state, uint64_t n) {
    const uint64_t *words = state;
    uint64_t at = 0;
    int64_t start_ns = xtc_clock_mono();
    for (int i = 0; i < OPS; i++) {
        at = words[at];
    }
    bench_expect("the end of the chase", at, word_in_page(scattered(OPS, n)));
    return xtc_clock_mono() - start_ns;
}

static double grow_miss(uint64_t n) {
    uint64_t *words = bench_allocate(n * PAGE_WORDS * sizeof *words);
    for (uint64_t i = 0; i < n; i++) {
        words[word_in_page(scattered(i, n))] = word_in_page(scattered(i + 1, n));
    }
    double ns = median_ns(chase, words, n);
    free(words);
    return ns;
}

/* ---- processes ---- */

static xtc_pid_t lead_pid;

static void echo(void *unused) {
    (void)unused;
    for (uint64_t word; (word = bench_recv(XTC_FOREVER)) != 0;) {
        bench_send(lead_pid, word);
    }
}

static int64_t ask_around(void *pids, uint64_t n) {
    uint64_t sum = 0;
    int64_t start_ns = xtc_clock_mono();
    for (uint64_t i = 1; i <= OPS; i++) {
        bench_send(((const xtc_pid_t *)pids)[scattered(i, n)], i);
        sum += bench_recv(XTC_FOREVER);
    }
    bench_expect_sum(sum, OPS);
    return xtc_clock_mono() - start_ns;
}

static double grow_processes(uint64_t n) {
    xtc_pid_t *pids = bench_allocate(n * sizeof *pids);
    for (uint64_t i = 0; i < n; i++) {
        pids[i] = bench_spawn(echo, NULL);
    }
    xtc_yield();
    double ns = median_ns(ask_around, pids, n);
    for (uint64_t i = 0; i < n; i++) {
        bench_send(pids[i], 0);
    }
    xtc_yield();
    free(pids);
    return ns;
}

/* ---- timers ---- */

static uint64_t n_fired;

static void count_firing(void *unused) {
    (void)unused;
    n_fired++;
}

static void set_far_timer(xtc_timer_t **timer, uint64_t i) {
    int64_t delay_ns = 3600 * XTC_SEC + (int64_t)scattered(i, OPS) * XTC_MS;
    bench_check(xtc_timer_set(xtc_loop_current(), delay_ns, count_firing, NULL, timer));
}

static int64_t move_timers(void *state, uint64_t n) {
    xtc_timer_t **timers = state;
    int64_t start_ns = xtc_clock_mono();
    for (uint64_t i = 0; i < OPS; i++) {
        bench_check(xtc_timer_try_cancel(timers[scattered(i, n)]));
        set_far_timer(&timers[scattered(i, n)], i);
    }
    return xtc_clock_mono() - start_ns;
}

static double grow_timers(uint64_t n) {
    xtc_timer_t **timers = bench_allocate(n * sizeof(xtc_timer_t *));
    for (uint64_t i = 0; i < n; i++) {
        set_far_timer(&timers[i], i);
    }
    double ns = median_ns(move_timers, (void *)timers, n);
    for (uint64_t i = 0; i < n; i++) {
        bench_check(xtc_timer_cancel(timers[i]));
    }
    free((void *)timers);
    return ns;
}

/* The deadlines are 10 ns apart, so that the loop never waits for one. */
static int64_t fire_timers(void *unused, uint64_t n) {
    int64_t start_ns = xtc_clock_mono();
    (void)unused;
    for (n_fired = 0; n_fired < OPS;) {
        const uint64_t goal = n_fired + n;
        for (uint64_t i = 0; i < n; i++) {
            bench_check(xtc_timer_set(xtc_loop_current(), (int64_t)scattered(i, n) * 10,
                                      count_firing, NULL, NULL));
        }
        while (n_fired < goal) {
            xtc_yield();
        }
    }
    return xtc_clock_mono() - start_ns;
}

static double grow_firing(uint64_t n) {
    return median_ns(fire_timers, NULL, n);
}

/* ---- queued messages ---- */

static int64_t turn_the_queue(void *unused, uint64_t n) {
    int64_t start_ns = xtc_clock_mono();
    (void)unused;
    for (uint64_t i = 0; i < OPS; i++) {
        uint64_t word = bench_recv(0);
        bench_expect("a message", word, i % n);
        bench_send(lead_pid, word);
    }
    return xtc_clock_mono() - start_ns;
}

static double grow_messages(uint64_t n) {
    for (uint64_t i = 0; i < n; i++) {
        bench_send(lead_pid, i);
    }
    double ns = median_ns(turn_the_queue, NULL, n);
    for (uint64_t i = 0; i < n; i++) {
        (void)bench_recv(0);
    }
    return ns;
}

/* ---- lock waiters ---- */

static xtc_amutex_t *mutex;
static uint64_t n_holds, n_waiters;

/* The yield lets the next waiter take the lock, so that each hold is a hand-over. */
static void take_turns(void *unused) {
    (void)unused;
    for (int turn = 0; turn == 0 || n_holds < (uint64_t)(ROUNDS + 1) * OPS; turn++) {
        bench_check(xtc_amutex_lock(mutex, XTC_FOREVER));
        xtc_yield();
        if (++n_holds % OPS == 0) {
            bench_send(lead_pid, (uint64_t)xtc_clock_mono());
        }
        bench_check(xtc_amutex_unlock(mutex));
        xtc_yield();
    }
    n_waiters--;
}

static int64_t await_holds(void *latest_ns, uint64_t n) {
    int64_t start_ns = *(int64_t *)latest_ns;
    (void)n;
    *(int64_t *)latest_ns = (int64_t)bench_recv(XTC_FOREVER);
    return *(int64_t *)latest_ns - start_ns;
}

static double grow_waiters(uint64_t n) {
    bench_check(xtc_amutex_create(&mutex));
    n_holds = 0;
    for (n_waiters = 0; n_waiters < n; n_waiters++) {
        bench_spawn(take_turns, NULL);
    }
    int64_t latest_ns = (int64_t)bench_recv(XTC_FOREVER);
    double ns = median_ns(await_holds, &latest_ns, n);
    while (n_waiters > 0) {
        bench_check(xtc_proc_sleep(XTC_MS));
    }
    xtc_amutex_destroy(mutex);
    return ns;
}

static void measure(void *unused) {
    static const struct {
        const char *operation;
        double (*grow)(uint64_t n);
    } rows[] = {
        {"a load from one of N pages", grow_miss},
        {"a round trip to one of N processes", grow_processes},
        {"a cancel and a set among N timers", grow_timers},
        {"the setting and firing of one of N timers", grow_firing},
        {"a receive and a send with N queued", grow_messages},
        {"a mutex handed on among N waiters", grow_waiters},
    };
    double miss_ns = 0;
    (void)unused;
    lead_pid = xtc_self();
    printf("| nanoseconds for | N = 10,000 | 100,000 | 1,000,000 | the growth, in misses |\n"
           "|---|--:|--:|--:|--:|\n");
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        const double small_ns = rows[i].grow(10000);
        const double medium_ns = rows[i].grow(100000);
        const double large_ns = rows[i].grow(1000000);
        miss_ns = i == 0 ? large_ns - small_ns : miss_ns;
        printf("| %s | %.0f | %.0f | %.0f | %.1f |\n", rows[i].operation, small_ns, medium_ns,
               large_ns, (large_ns - small_ns) / miss_ns);
        (void)fflush(stdout);
    }
}

static void start(void *unused) {
    const xtc_proc_opts_t opts = {.mailbox_cap = XTC_MAILBOX_UNBOUNDED};
    bench_check(xtc_proc_spawn(xtc_loop_current(), measure, unused, &opts, NULL));
}

int main(void) {
    bench_run(1, start, NULL);
    return EXIT_SUCCESS;
}
