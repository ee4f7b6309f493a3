/* The real seam, which calls the operating system, and the determinism check. */
#include "xtc/base/seam.h"

#include <errno.h>
#include <sched.h>
#include <time.h>
#include <xtc_base.h>

#include "platforms/cpu/cpu.h"
#include "platforms/os/cancel.h"
#include "platforms/os/futex.h"

int xtc_sim_n_open;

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
        XTC_HOLD_OFF_CANCEL;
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

static uint64_t real_next_serial(void) {
    static uint64_t last;

    return __atomic_add_fetch(&last, 1, __ATOMIC_RELAXED);
}

static int real_thread_start(union xtc__thread_id *out, void *(*main)(void *arg), void *arg,
                             bool quiet) {
    return quiet ? xtc__thread_start(&out->real, main, arg)
                 : pthread_create(&out->real, NULL, main, arg);
}

static void real_thread_join(union xtc__thread_id thread) {
    XTC_HOLD_OFF_CANCEL;
    (void)pthread_join(thread.real, NULL);
}

static union xtc__thread_id real_thread_self(void) {
    return (union xtc__thread_id){.real = pthread_self()};
}

const struct xtc__seam xtc__real_seam = {
    .clock_mono = real_clock_mono,
    .clock_real = real_clock_real,
    .futex_wait = xtc__futex_wait,
    .futex_wake = xtc__futex_wake,
    .relax = real_relax,
    .await_lock = real_relax,
    .random = real_random,
    .next_serial = real_next_serial,
    .thread_start = real_thread_start,
    .thread_join = real_thread_join,
    .thread_self = real_thread_self,
};

int64_t xtc_clock_mono(void) {
    return xtc__this_seam()->clock_mono();
}

int64_t xtc_clock_real(void) {
    return xtc__this_seam()->clock_real();
}

void xtc__note_nondeterminism(const char *what) {
    const struct xtc__seam *seam = xtc__this_seam();

    if (seam->sim != NULL) {
        seam->sim->nondeterminism(seam, what);
    }
}

XTC_COLD bool xtc__seam_may_touch(const struct xtc__seam *theirs) {
    if (theirs == xtc__this_seam()) {
        return true;
    }
    if (theirs->sim == NULL) {
        xtc__note_nondeterminism("a real loop or thread, which it woke");
        return true;
    }
    theirs->sim->nondeterminism(theirs, "a real thread, which sent to it or woke it");
    return false;
}

XTC_COLD bool xtc__buggify_slowly(const char *site) {
    const struct xtc__sim_calls *sim = xtc__this_sim();

    return sim != NULL && sim->buggify(site);
}
