/* The determinism check, which reports when a simulation uses what its seed does not decide. */
#include <stdlib.h>

#include "probes/probes.h"
#include "xtc/base/report.h"
#include "xtc/sim/simulation.h"

int xtc__sim_latest_trips;

/* A real thread outside the simulation may call this, so it changes nothing but atomic counters. */
XTC_PROBE_SITE void xtc__sim_trip(struct xtc__sim *sim, const char *what) {
    int n_trips = XTC_FETCH_ADD(&sim->n_trips, 1, RELAXED) + 1;

    XTC_PROBE(SIM_NONDETERMINISM, what);
    XTC_STORE(&xtc__sim_latest_trips, n_trips, RELAXED);
    if (XTC_LOAD(&sim->settings.is_strict, RELAXED)) {
        xtc__report_always("the simulation of seed %" PRIu64 " reached %s, which the seed does not "
                           "decide; xtc_sim_strict(0) lets it go on",
                           sim->seed, what);
        abort();
    }
    xtc__report("the simulation reached %s, which the seed does not decide", what);
}

void xtc_sim_nondeterminism(const char *what) {
    xtc__note_nondeterminism(what != NULL ? what : "a source of the program's own");
}

int xtc_sim_nondeterminism_count(void) {
    const struct xtc__sim *sim = xtc__sim_here();

    return XTC_LOAD(sim != NULL ? &sim->n_trips : &xtc__sim_latest_trips, RELAXED);
}
