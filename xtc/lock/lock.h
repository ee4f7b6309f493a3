/*
 * The one lock behind the mutex, the read-write lock and the lwlock.
 *
 * `holds` has one exclusive hold or any number of shared ones. A newcomer takes a free lock
 * exclusively even if others wait, which saves a switch each time. It never shares past a waiter.
 *
 * A release hands the lock to the readers at the front of the queue. A writer there is only told to
 * try again, and keeps its place meanwhile; after losing a few times it is handed the lock too.
 * Both are offers (handoff.h), which are taken back from a waiter whose loop is held.
 *
 * An exclusive holder that ends poisons the lock. From then until it is marked as repaired, only
 * those that ask for it in order to repair it are let in or left waiting.
 */
#ifndef XTC_LOCK_LOCK_H
#define XTC_LOCK_LOCK_H

#include <xtc_sync.h>

#include "xtc/lock/handoff.h"
#include "xtc/lock/holder.h"

XTC_BEGIN_DECLS

/* Bits of xtc__lock.faults. */
enum {
    XTC__LOCK_POISONED = 1,
    XTC__LOCK_DESTROYED = 2, /* the last hold then drops the handle's reference */
};

/* Under the queue's lock. An lwlock lies in the caller's own memory, whence the attribute. */
struct __attribute__((may_alias)) xtc__lock {
    struct xtc__waitq queue;
    struct xtc__list holds;
    uint8_t faults;
    bool is_retrying; /* a writer has been told to try again, and has yet to */

    /* Set at creation and never changed. */
    uint8_t kind; /* an enum xtc__lock_kind */
    uint16_t tranche;
    uint16_t address_hash; /* of an lwlock, to tell that it has been copied or moved */
};

void xtc__lock_init(struct xtc__lock *lock, enum xtc__lock_kind kind, uint16_t tranche);
void xtc__lock_destroy(struct xtc__lock *lock);

/* Drops a reference to a lock that is not an lwlock. */
void xtc__lock_unref(void *handle);

/* Each of these refuses a NULL lock. The first two are switch points; the rest never wait. */
int xtc__lock_acquire(struct xtc__lock *lock, int64_t timeout_ns, bool exclusive, const char *call);
int xtc__lock_acquire_to_repair(struct xtc__lock *lock, int64_t timeout_ns, const char *call);
int xtc__lock_try(struct xtc__lock *lock, bool exclusive, const char *call);
int xtc__lock_release(struct xtc__lock *lock, const char *call);
int xtc__lock_owner_died(struct xtc__lock *lock, const char *call);
int xtc__lock_mark_repaired(struct xtc__lock *lock, const char *call);
int xtc__lock_holders(struct xtc__lock *lock, xtc_lock_holder_t *out, int cap, const char *call);

/* The caller's hold, or NULL. */
const struct xtc__hold *xtc__lock_own_hold(struct xtc__lock *lock);

/* Releases and reports the hold of one that has ended. `task` is NULL for a thread. */
void xtc__lock_abandon(struct xtc__hold *hold, const struct xtc__task *task);

XTC_END_DECLS

#endif
