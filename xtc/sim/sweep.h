/* Running a user's test: for many seeds (sweep.c), or twice for one (twice.c). */
#ifndef XTC_SIM_SWEEP_H
#define XTC_SIM_SWEEP_H

#include "xtc/sim/trace.h"

XTC_BEGIN_DECLS

/*
 * A test that is running on this thread. Tests nest. The record is on the heap, as is a check's, so
 * an exception that a test framework throws past the call leaves nothing dangling.
 */
struct xtc__sim_sweep {
    struct xtc__sim_sweep *outer;
    uint64_t seed;
    struct xtc__sim_twice *twice;
};

/* The innermost test that the calling thread is running, or NULL. */
XTC_TLS_DECLARE(struct xtc__sim_sweep *, xtc__sim_running_test)

/*
 * Calls `fn` and gives its `*result`. If it leaves its simulation open, the caller is taken out of
 * that, and unless the test failed the result is XTC_E_INVAL, as an error of `call`.
 */
int xtc__sim_call_test(const char *call, struct xtc__sim_sweep test, xtc_sim_test_fn fn, void *user,
                       int *result);

/* For a new simulation. True if it is part of a check, which must then see its events. */
bool xtc__sim_twice_join(void);

/* `hash` is the simulation's, with this event. */
void xtc__sim_twice_see(const struct xtc__sim_record *record, uint64_t hash);

XTC_END_DECLS

#endif
