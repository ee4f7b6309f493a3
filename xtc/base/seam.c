#include "xtc/base/seam.h"

#include <errno.h>
#include <sched.h>
#include <time.h>
#include <xtc_base.h>

#include "platforms/cpu.h"
#include "platforms/futex.h"

enum {
    RELAX_SPIN_TURNS = 128,
    RELAX_YIELD_TURNS = RELAX_SPIN_TURNS + 16,
    RELAX_SLEEP_NS = 50000,
};

static int64_t real_clock_mono(void) {
    struct timespec now;

    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * XTC_SEC + now.tv_nsec;
}

static int64_t real_clock_real(void) {
    struct timespec now;

    (void)clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * XTC_SEC + now.tv_nsec;
}

static void real_relax(unsigned turn) {
    if (turn < RELAX_SPIN_TURNS) {
        xtc__cpu_relax();
    } else if (turn < RELAX_YIELD_TURNS) {
        (void)sched_yield();
    } else {
        /* Yielding does not let a lock holder of lower priority run; sleeping does. */
        struct timespec nap = {0, RELAX_SLEEP_NS};
        int saved_errno = errno;

        (void)nanosleep(&nap, NULL);
        errno = saved_errno;
    }
}

/* A linear congruential generator with Knuth's MMIX constants; only its high half is good. */
static uint32_t real_random(uint64_t *state) {
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(*state >> 32);
}

const struct xtc__seam xtc__real_seam = {
    .clock_mono = real_clock_mono,
    .clock_real = real_clock_real,
    .futex_wait = xtc__futex_wait,
    .futex_wake = xtc__futex_wake,
    .relax = real_relax,
    .random = real_random,
};

int64_t xtc_clock_mono(void) {
    return xtc__this_seam()->clock_mono();
}

int64_t xtc_clock_real(void) {
    return xtc__this_seam()->clock_real();
}
