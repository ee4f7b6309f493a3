#include "xtc/sched/state.h"

#include "xtc/base/seam.h"

_Static_assert(XTC__STATE_GENERATION_SHIFT + XTC__GENERATION_BITS == XTC__STATE_REASON_SHIFT,
               "the generation fills the low half");

XTC_NOINLINE uint64_t xtc__state_await_unlocked(const uint64_t *word) {
    uint64_t state;

    for (unsigned turn = 0; ((state = XTC_LOAD(word, RELAXED)) & XTC__STATE_LOCKED) != 0; turn++) {
        xtc__this_seam()->await_lock(turn);
    }
    return state;
}
