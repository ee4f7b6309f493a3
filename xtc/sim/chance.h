/* Seeding the generators, and the schedule's draws. Those that all parts make are in world.h. */
#ifndef XTC_SIM_CHANCE_H
#define XTC_SIM_CHANCE_H

#include "xtc/sim/world.h"

XTC_BEGIN_DECLS

/* The generators start anew, from this seed and any before it. */
void xtc__sim_seed(struct xtc__sim *sim, uint64_t seed);

static inline bool xtc__sim_one_in(struct xtc__sim *sim, uint64_t odds) {
    return xtc__sim_draw(sim, XTC__SIM_SCHEDULE, odds) == 0;
}

/* A duration below 2 to the `bits`, as likely to be short as long by order of magnitude. */
int64_t xtc__sim_span(struct xtc__sim *sim, unsigned min_bits, unsigned max_bits);

XTC_END_DECLS

#endif
