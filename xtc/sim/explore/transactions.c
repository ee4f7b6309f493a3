/* The lock manager. Transactions lock in any order, so only its deadlock check lets them end. */
#include <xtc_lockmgr.h>

#include "xtc/sim/explore/program.h"

enum { OBJECTS = 3 };

static xtc_lockmgr_t *manager;

/* Bits, by an actor's index. A writer is among the holders too. */
static unsigned holders[OBJECTS], writers[OBJECTS];

void transactions_open(void) {
    xtc_lockmgr_opts_t opts = XTC_LOCKMGR_OPTS_DEFAULT;

    opts.n_partitions = 1 + (int)roll(&program.dice, 2);
    opts.detect_interval_ns = roll_delay(&program.dice);
    opts.detect_mode =
        one_in(&program.dice, 2) ? XTC_LOCK_DETECT_ON_BLOCK : XTC_LOCK_DETECT_PERIODIC;
    opts.victim = (xtc_lock_victim_t)roll(&program.dice, XTC_LOCK_VICTIM_MAX_LOCKS + 1);
    INSIST(xtc_lockmgr_create(&opts, &manager));
}

static bool lock_one(struct actor *self, xtc_locker_t locker) {
    unsigned object = roll(&self->dice, OBJECTS);
    bool writes = one_in(&self->dice, 2);
    unsigned bit = 1u << self->index;
    int rc = xtc_lock_get(manager, locker, &object, sizeof object, writes ? XTC_LOCK_X : XTC_LOCK_S,
                          wait_begin(self, WAIT_LOCKMGR));

    tally_if(rc == XTC_E_DEADLK, SAW_DEADLOCK_VICTIM);
    if (wait_end(self, rc, MAY(XTC_E_DEADLK)) != XTC_OK) {
        return false;
    }
    REQUIRE(((writes ? holders : writers)[object] & ~bit) == 0, "two locks conflict");
    holders[object] |= bit;
    writers[object] |= writes ? bit : 0;
    return true;
}

void step_transaction(struct actor *self) {
    xtc_locker_t locker = 0;

    if (ALLOW(xtc_lockmgr_id(manager, &locker), 0) != XTC_OK) {
        return;
    }
    for (unsigned n = 1 + roll(&self->dice, 3); n > 0 && lock_one(self, locker); n--) {
        dawdle(self);
    }
    transactions_forget(self);
    if (one_in(&self->dice, 2)) {
        INSIST(xtc_lock_release_all(manager, locker));
    }
    INSIST(xtc_lockmgr_id_free(manager, locker));
}

void transactions_forget(struct actor *self) {
    for (int object = 0; object < OBJECTS; object++) {
        holders[object] &= ~(1u << self->index);
        writers[object] &= ~(1u << self->index);
    }
}

void transactions_finish(void) {
    xtc_lockmgr_stat_t stat;

    if (manager == NULL) {
        return;
    }
    INSIST(xtc_lockmgr_stat(manager, &stat));
    REQUIRE(stat.n_held == 0 && stat.n_waiting == 0 && stat.n_objects == 0 && stat.n_lockers == 0,
            "the lock manager is not empty");
    xtc_lockmgr_destroy(manager);
    manager = NULL;
}
