/*
 * Seeding the random generators, and the draws that only the scheduling of threads and turns needs.
 * The draws that the network and the disk also use are declared in simulation.h.
 */
#ifndef XTC_SIM_CHANCE_H
#define XTC_SIM_CHANCE_H

#include "xtc/sim/simulation.h"

/* Restarts every generator from `seed`, mixed with any seeds that the simulation had before. */
void xtc__sim_seed(struct xtc__sim *sim, uint64_t seed);

static inline bool xtc__sim_one_in(struct xtc__sim *sim, uint64_t odds) {
    return xtc__sim_draw(sim, XTC__SIM_SCHEDULE, odds) == 0;
}

/*
 * Draws a duration in nanoseconds. It first draws a number of bits from `min_bits` to `max_bits`,
 * and then a duration that fits in them, so each order of magnitude is about equally likely.
 */
int64_t xtc__sim_span(struct xtc__sim *sim, unsigned min_bits, unsigned max_bits);

#endif
