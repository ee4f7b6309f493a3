/* Running a user's test: for many seeds (sweep.c), or twice for one (twice.c). */
#ifndef XTC_SIM_SWEEP_H
#define XTC_SIM_SWEEP_H

#include "xtc/sim/trace.h"

/*
 * A test that is running on this thread. Tests may nest. This record and struct xtc__sim_twice are
 * on the heap, so that no pointer dangles if a test framework throws an exception past the call.
 */
struct xtc__sim_sweep {
    struct xtc__sim_sweep *outer;
    uint64_t seed;
    struct xtc__sim_twice *twice; /* NULL unless xtc_sim_check_twice() is running the test */
};

/* The innermost test that the calling thread is running, or NULL. */
XTC_TLS_DECLARE(struct xtc__sim_sweep *, xtc__sim_running_test)

/*
 * Calls `fn` with the test's seed, and stores what it returns in `*result`. If `fn` leaves its
 * simulation open, the caller is taken out of that simulation. This function then returns
 * XTC_E_INVAL, as an error of `call`, unless the test itself failed.
 */
int xtc__sim_call_test(const char *call, struct xtc__sim_sweep test, xtc_sim_test_fn fn, void *user,
                       int *result);

/*
 * Called as a simulation opens. Returns true if it was opened inside xtc_sim_check_twice(), in
 * which case each of its events must be passed to xtc__sim_twice_see().
 */
bool xtc__sim_twice_join(void);

/* Keeps or compares one event. `hash` is the simulation's state hash, including this event. */
void xtc__sim_twice_see(const struct xtc__sim_record *record, uint64_t hash);

#endif
