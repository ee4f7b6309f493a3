#include "xtc/sched/record/history.h"

#include "xtc/sched/registry.h"

const struct xtc__history_calls *xtc__history;
bool xtc__history_is_on;
uint32_t xtc__history_sleeps;
uint8_t xtc__history_slow_paths;

/* The loops come first, so that whoever sees the bit in the variable can rely on them all. */
void xtc__history_set_slow_path(uint8_t bit, bool is_set) {
    uint8_t bits;

    xtc__registry_lock();
    for (struct xtc_loop *loop = NULL; (loop = xtc__registry_next(loop)) != NULL;) {
        xtc__loop_set_slow_path(loop, bit, is_set && !xtc__loop_is_simulated(loop));
    }
    bits = XTC_PEEK(&xtc__history_slow_paths);
    __atomic_store_n(&xtc__history_slow_paths, (uint8_t)(is_set ? bits | bit : bits & ~bit),
                     __ATOMIC_RELEASE);
    xtc__registry_unlock();
}
