/* Times an uncontended get and put beside a pthread mutex, and the deadlock check at three sizes.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <xtc.h>

enum { ROUNDS = 41, PAIRS = 100000, OBJECTS = 64, MAX_WAITERS = 10000, STACK_BYTES = 32 * 1024 };

/* In a chain each waiter holds what the next one wants. In a queue all want the same object. */
enum shape { CHAIN, QUEUE };

static xtc_lockmgr_t *mgr;
static xtc_loop_t *loop;

static void check(int rc) {
    if (rc < 0) {
        (void)fprintf(stderr, "%s\n", xtc_last_error());
        abort();
    }
}

static int compare(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

static double median(double *samples) {
    qsort(samples, ROUNDS, sizeof *samples, compare);
    return samples[ROUNDS / 2];
}

static void time_pairs(void *unused) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    double ours[ROUNDS], theirs[ROUNDS], ratios[ROUNDS];
    xtc_locker_t locker;

    (void)unused;
    check(xtc_lockmgr_create(NULL, &mgr));
    check(xtc_lockmgr_id(mgr, &locker));
    for (int round = 0; round < ROUNDS; round++) {
        int64_t start_ns = xtc_clock_mono(), middle_ns;

        for (uint64_t i = 0; i < PAIRS; i++) {
            uint64_t object = i % OBJECTS;

            check(xtc_lock_get(mgr, locker, &object, sizeof object, XTC_LOCK_X, XTC_FOREVER));
            check(xtc_lock_put(mgr, locker, &object, sizeof object));
        }
        middle_ns = xtc_clock_mono();
        for (int i = 0; i < PAIRS; i++) {
            pthread_mutex_lock(&mutex);
            pthread_mutex_unlock(&mutex);
        }
        theirs[round] = (double)(xtc_clock_mono() - middle_ns) / PAIRS;
        ours[round] = (double)(middle_ns - start_ns) / PAIRS;
        ratios[round] = ours[round] / theirs[round];
    }
    printf("get and put %.1f ns, pthread mutex pair %.1f ns, ratio %.2f\n", median(ours),
           median(theirs), median(ratios));
    xtc_lockmgr_destroy(mgr);
}

struct waiter {
    xtc_locker_t locker;
    int wanted;
};

static void wait_for_object(void *arg) {
    const struct waiter *waiter = arg;

    /* It ends when the manager is destroyed. */
    (void)xtc_lock_get(mgr, waiter->locker, &waiter->wanted, sizeof waiter->wanted, XTC_LOCK_X,
                       XTC_FOREVER);
}

static void time_check(enum shape shape, int n_waiters) {
    static struct waiter waiters[MAX_WAITERS + 1];
    const xtc_lockmgr_opts_t opts = {.detect_mode = XTC_LOCK_DETECT_NONE};
    const xtc_proc_opts_t small = {.stack_size = STACK_BYTES};
    double samples[ROUNDS], check_ns;

    check(xtc_lockmgr_create(&opts, &mgr));
    for (int i = 0; i <= n_waiters; i++) {
        check(xtc_lockmgr_id(mgr, &waiters[i].locker));
        check(xtc_lock_get(mgr, waiters[i].locker, &i, sizeof i, XTC_LOCK_X, 0));
        waiters[i].wanted = shape == CHAIN ? i - 1 : 0;
        if (i != 0) {
            check(xtc_proc_spawn(loop, wait_for_object, &waiters[i], &small, NULL));
        }
    }
    while (xtc_lockmgr_n_waiting(mgr) < n_waiters) {
        xtc_yield();
    }
    for (int round = 0; round < ROUNDS; round++) {
        int64_t start_ns = xtc_clock_mono();

        check(xtc_lockmgr_check_deadlocks(mgr, NULL));
        samples[round] = (double)(xtc_clock_mono() - start_ns);
    }
    check_ns = median(samples);
    printf("check of a %s of %5d waiters: %7.1f us, %5.1f ns each\n",
           shape == CHAIN ? "chain" : "queue", n_waiters, check_ns / 1000, check_ns / n_waiters);
    xtc_lockmgr_destroy(mgr);
}

static void time_all(void *unused) {
    time_pairs(unused);
    for (int n_waiters = 100; n_waiters <= MAX_WAITERS; n_waiters *= 10) {
        time_check(CHAIN, n_waiters);
        time_check(QUEUE, n_waiters);
    }
}

static void *run(void *unused) {
    check(xtc_loop_init(&loop));
    check(xtc_proc_spawn(loop, time_all, NULL, NULL, NULL));
    check(xtc_loop_run(loop));
    check(xtc_loop_fini(loop));
    return unused;
}

/* On a second thread, since glibc's mutex skips its atomics in a program that has only one. */
int main(void) {
    pthread_t thread;

    return pthread_create(&thread, NULL, run, NULL) != 0 || pthread_join(thread, NULL) != 0;
}
