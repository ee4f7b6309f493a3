/*
 * Steps that use the lock manager. Transactions take their locks in any order, so they rely on its
 * deadlock check to end.
 */
#include <string.h>
#include <xtc_lockmgr.h>

#include "xtc/sim/explore/program.h"

enum { OBJECTS = 3 };

static xtc_lockmgr_t *manager;

/* For each object, masks with a bit for each actor's index. A writer is also among the holders. */
static unsigned holders[OBJECTS], writers[OBJECTS];

static struct transaction {
    xtc_locker_t locker;
    bool is_disturbed; /* another actor has failed or freed the locker, so the model ignores it */
} transactions[ACTORS_MAX];

void transactions_open(void) {
    xtc_lockmgr_opts_t opts = XTC_LOCKMGR_OPTS_DEFAULT;

    memset(transactions, 0, sizeof transactions);
    opts.n_partitions = 1 + (int)roll(&program.dice, 2);
    opts.detect_interval_ns = roll_delay(&program.dice);
    opts.detect_mode =
        one_in(&program.dice, 2) ? XTC_LOCK_DETECT_ON_BLOCK : XTC_LOCK_DETECT_PERIODIC;
    opts.victim = (xtc_lock_victim_t)roll(&program.dice, XTC_LOCK_VICTIM_MAX_LOCKS + 1);
    INSIST(xtc_lockmgr_create(&opts, &manager));
}

static bool lock_one(struct actor *self, const struct transaction *own) {
    unsigned object = roll(&self->dice, OBJECTS);
    bool writes = one_in(&self->dice, 2);
    unsigned bit = 1u << self->index;
    int rc = xtc_lock_get(manager, own->locker, &object, sizeof object,
                          writes ? XTC_LOCK_X : XTC_LOCK_S, wait_begin(self, WAIT_LOCKMGR));
    unsigned if_disturbed = own->is_disturbed ? MAY(XTC_E_ABORTED) | MAY(XTC_E_INVAL) : 0;

    tally_if(rc == XTC_E_DEADLK, SAW_DEADLOCK_VICTIM);
    tally_if(rc == XTC_E_ABORTED && own->is_disturbed, SAW_LOCKER_FAILED);
    if (wait_end(self, rc, MAY(XTC_E_DEADLK) | if_disturbed) != XTC_OK || own->is_disturbed) {
        return false;
    }
    REQUIRE(((writes ? holders : writers)[object] & ~bit) == 0, "two locks conflict");
    holders[object] |= bit;
    writers[object] |= writes ? bit : 0;
    return true;
}

static void disturb_another(struct actor *self) {
    struct actor *other = actor_choose(self);
    struct transaction *theirs = &transactions[other->index];
    bool frees = one_in(&self->dice, 2);

    theirs->is_disturbed = true;
    transactions_forget(other);
    (void)ALLOW((frees ? xtc_lockmgr_id_free : xtc_lockmgr_failchk)(manager, theirs->locker),
                MAY(XTC_E_INVAL));
}

void step_transaction(struct actor *self) {
    struct transaction *own = &transactions[self->index];
    xtc_locker_t locker = 0;
    int rc;

    if (one_in(&self->dice, 8)) {
        disturb_another(self);
        return;
    }
    if (ALLOW(xtc_lockmgr_id(manager, &locker), 0) != XTC_OK) {
        return;
    }
    *own = (struct transaction){.locker = locker};
    for (unsigned n = 1 + roll(&self->dice, 3); n > 0 && lock_one(self, own); n--) {
        step_pause(self);
    }
    transactions_forget(self);
    if (one_in(&self->dice, 2)) {
        rc = xtc_lock_release_all(manager, locker);
        (void)ALLOW(rc, own->is_disturbed ? MAY(XTC_E_INVAL) : 0);
    }
    rc = xtc_lockmgr_id_free(manager, locker);
    (void)ALLOW(rc, own->is_disturbed ? MAY(XTC_E_INVAL) : 0);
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
