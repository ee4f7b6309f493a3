#include "xtc/sim/chance.h"

#define CHANCE_STEP UINT64_C(0x9e3779b97f4a7c15)

void xtc__sim_seed(struct xtc__sim *sim, uint64_t seed) {
    sim->latest_seed = seed;
    sim->key = xtc__sim_mix(sim->key + seed + CHANCE_STEP);
    for (int stream = 0; stream < XTC__SIM_STREAMS; stream++) {
        sim->streams[stream] = xtc__sim_mix(sim->key + (unsigned)stream);
    }
    /*
     * The odds differ from seed to seed, because some bugs need threads to run in lockstep, and
     * others need one thread to be left far behind.
     */
    sim->between_turns.yield = 2 + (uint32_t)xtc__sim_draw(sim, XTC__SIM_SCHEDULE, 2);
    sim->between_turns.stall = UINT32_C(16) << xtc__sim_draw(sim, XTC__SIM_SCHEDULE, 5);
    sim->within_turns.yield = UINT32_C(2) << xtc__sim_draw(sim, XTC__SIM_SCHEDULE, 6);
    sim->within_turns.stall = UINT32_C(16) << xtc__sim_draw(sim, XTC__SIM_SCHEDULE, 7);
}

/* Scales a random 64-bit number to below `bound`. A `bound` of 0 leaves it as it is. */
static uint64_t chance_below(uint64_t number, uint64_t bound) {
    return bound != 0 ? (uint64_t)((__uint128_t)number * bound >> 64) : number;
}

uint64_t xtc__sim_draw(struct xtc__sim *sim, enum xtc__sim_stream stream, uint64_t bound) {
    return chance_below(xtc__sim_mix(sim->streams[stream] += CHANCE_STEP), bound);
}

int64_t xtc__sim_span(struct xtc__sim *sim, unsigned min_bits, unsigned max_bits) {
    uint64_t bits = min_bits + xtc__sim_draw(sim, XTC__SIM_SCHEDULE, max_bits - min_bits + 1);

    return (int64_t)xtc__sim_draw(sim, XTC__SIM_SCHEDULE, UINT64_C(1) << bits);
}

int64_t xtc__sim_after_latency(struct xtc__sim *sim) {
    int64_t min_ns = sim->settings.min_latency_ns;
    uint64_t spread = (uint64_t)(sim->settings.max_latency_ns - min_ns) + 1;

    return xtc__deadline(xtc__sim_now(sim),
                         min_ns + (int64_t)xtc__sim_draw(sim, XTC__SIM_IO, spread));
}

unsigned xtc__sim_fault(struct xtc__sim *sim, unsigned possible) {
    possible &= sim->settings.faults;
    if (possible == 0 || sim->settings.fault_per_mille == 0 ||
        xtc__sim_draw(sim, XTC__SIM_IO, 1000) >= sim->settings.fault_per_mille) {
        return 0;
    }
    for (uint64_t n = xtc__sim_draw(sim, XTC__SIM_IO, (unsigned)__builtin_popcount(possible));
         n != 0; n--) {
        possible &= possible - 1;
    }
    return possible & -possible;
}

uint64_t xtc_sim_rand(uint64_t bound) {
    static uint64_t unseeded; /* atomic */
    struct xtc__sim *sim = xtc__sim_here();
    uint64_t number;

    if (sim == NULL) {
        number = xtc__sim_mix((uint64_t)xtc_clock_real() + (uintptr_t)&unseeded);
        number += XTC_FETCH_ADD(&unseeded, CHANCE_STEP, RELAXED);
        return chance_below(xtc__sim_mix(number), bound);
    }
    number = xtc__sim_draw(sim, XTC__SIM_USER, bound);
    xtc__sim_trace(sim, "draws the number %" PRIu64, number, 0, 0);
    return number;
}
