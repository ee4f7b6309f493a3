#include "xtc/base/spinlock.h"

#include "xtc/base/seam.h"

_Static_assert(XTC__RANK_COUNT <= sizeof((struct xtc__thread *)0)->locks_held, "too many ranks");

XTC_NOINLINE void xtc__spin_contended(xtc__spinlock_t *lock) {
    const struct xtc__seam *seam = xtc__this_seam();
    unsigned turn = 0;

    do {
        seam->await_lock(turn++);
    } while (XTC_LOAD(&lock->held, RELAXED) != 0 || XTC_SWAP(&lock->held, 1, ACQUIRE) != 0);
}

static bool rank_may_repeat(enum xtc__rank rank) {
    return rank != XTC__RANK_TASK && rank != XTC__RANK_TIMERS && rank != XTC__RANK_BACKLOG;
}

/*
 * Checks the lock order and counts the lock. The 8-bit count wraps when a snapshot holds the
 * owned-task locks of hundreds of loops, which only makes the check weaker.
 */
void xtc__rank_enter(enum xtc__rank rank) {
    uint8_t *held = xtc__this_thread()->locks_held;

    for (int other = (int)rank + (rank_may_repeat(rank) ? 1 : 0); other < XTC__RANK_COUNT;
         other++) {
        if (held[other] != 0) {
            xtc__panic(__func__, "locks taken out of order");
        }
    }
    held[rank]++;
}

void xtc__rank_leave(enum xtc__rank rank) {
    xtc__this_thread()->locks_held[rank]--;
}

bool xtc__no_lock_held(void) {
    const uint8_t *held = xtc__this_thread()->locks_held;

    for (int rank = 0; rank < XTC__RANK_COUNT; rank++) {
        if (held[rank] != 0) {
            return false;
        }
    }
    return true;
}
