/*
 * The lock that implements the mutex, the read-write lock and the lwlock.
 *
 * `holds` has either one exclusive hold or any number of shared ones. A new caller takes a free
 * lock exclusively even if others are waiting, which saves a context switch each time. A new reader
 * queues behind the waiters, unless it already holds the lock or all their loops are held.
 *
 * A release hands the lock to the readers at the front of the queue. A writer at the front is only
 * told to try again, and keeps its place meanwhile. Once it has lost the lock to other callers a
 * few times, it too is handed the lock. Both the handover and the retry are offers (handoff.h),
 * which are taken back from a waiter whose loop is held.
 *
 * If an exclusive holder ends without unlocking, the lock is *poisoned*. Until it is marked as
 * repaired, only callers that ask for it in order to repair it may take it or wait for it.
 */
#ifndef XTC_LOCK_LOCK_H
#define XTC_LOCK_LOCK_H

#include <xtc_sync.h>

#include "xtc/lock/handoff.h"
#include "xtc/lock/holder.h"

/* Bits of xtc__lock.faults. */
enum {
    XTC__LOCK_POISONED = 1,
    XTC__LOCK_DESTROYED = 2, /* if holds remain, the last release drops the handle's reference */
};

/*
 * The queue's spinlock protects the fields that change. An lwlock is stored in the program's own
 * xtc_lwlock_t, which has another type, so the struct needs `may_alias`.
 */
struct __attribute__((may_alias)) xtc__lock {
    struct xtc__waitq queue;
    struct xtc__list holds;
    uint8_t faults;
    bool is_retrying; /* a writer has been told to try again, and has not done so yet */

    /* Set at creation and never changed. */
    uint8_t kind; /* an enum xtc__lock_kind */
    uint16_t tranche;
    uint16_t address_hash; /* of an lwlock's address, to detect that it has been copied or moved */
};

void xtc__lock_init(struct xtc__lock *lock, enum xtc__lock_kind kind, uint16_t tranche);
/*
 * Releases the caller's own holds and fails the waiters. If others still hold the lock, that is
 * reported and the last of them frees it. An lwlock that others hold or wait for is reported and
 * left working.
 */
void xtc__lock_destroy(struct xtc__lock *lock);

/* Drops a reference, and frees the lock with the last one. It must not be an lwlock. */
void xtc__lock_unref(void *handle);

/*
 * These functions implement the public calls, and each fails with XTC_E_INVAL for a NULL lock.
 * xtc__lock_acquire() and xtc__lock_acquire_to_repair() begin with a checkpoint and may wait. The
 * others never switch fibers.
 */
int xtc__lock_acquire(struct xtc__lock *lock, int64_t timeout_ns, bool exclusive, const char *call);
int xtc__lock_acquire_to_repair(struct xtc__lock *lock, int64_t timeout_ns, const char *call);
int xtc__lock_try(struct xtc__lock *lock, bool exclusive, const char *call);
int xtc__lock_release(struct xtc__lock *lock, const char *call);
int xtc__lock_owner_died(struct xtc__lock *lock, const char *call);
int xtc__lock_mark_repaired(struct xtc__lock *lock, const char *call);
int xtc__lock_holders(struct xtc__lock *lock, xtc_lock_holder_t *out, int cap, const char *call);

/* Returns the caller's hold on the lock, or NULL if it has none. */
const struct xtc__hold *xtc__lock_own_hold(struct xtc__lock *lock);

/*
 * Releases a hold whose holder is ending, poisons the lock if the hold was exclusive, and reports
 * it. `task` is the holder, or NULL for a thread.
 */
void xtc__lock_abandon(struct xtc__hold *hold, const struct xtc__task *task);

#endif
