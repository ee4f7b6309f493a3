/*
 * The lock manager's data structures.
 *
 * Each object hashes to a *partition*. The partition's lock protects the object, its holds, its
 * waits, and each locker's *share*, which is the holds and the wait that the locker has in that
 * partition. So a get or a put takes one lock. The deadlock check takes them all, in order. Nothing
 * is allocated, freed or woken while a lock is held. Frees and wakes are collected in a struct
 * xtc__lm_deferred, and done after the unlock.
 *
 * Whenever a partition is unlocked:
 *  - each wait is blocked, by another locker's hold or by a conflicting wait ahead of it;
 *  - each object in the table has a hold.
 *
 * A locker's memory lasts as long as the manager, and a request checks the locker's token while it
 * holds the partition's lock. Freeing a locker clears the token and then locks each partition in
 * turn, so no request can still be using it afterwards.
 */
#ifndef XTC_LOCK_LOCKMGR_MANAGER_H
#define XTC_LOCK_LOCKMGR_MANAGER_H

#include <xtc_lockmgr.h>

#include "xtc/lock/handoff.h"

enum {
    /* A token has the locker's index in this many low bits, and a serial number above them. */
    XTC__LM_INDEX_BITS = 24,
    /* The lowest index. Lockers are allocated in chunks; chunk n has indexes 2^n to 2^(n+1) - 1. */
    XTC__LM_FIRST_INDEX = XTC_CAPACITY(4, 1),
    XTC__LM_FIRST_BUCKETS = XTC_CAPACITY(8, 1),
    /* This many top bits of an object's hash choose its partition. */
    XTC__LM_ROUTE_BITS = 7,
};

/* How a wait ends, other than by its timeout or a kill. */
enum xtc__lm_verdict {
    XTC__LM_GRANTED,
    XTC__LM_VICTIM,
    XTC__LM_FAILED,
    XTC__LM_DESTROYED,
    XTC__LM_PASSED_OVER, /* its loop was held when its turn came, so it has to ask again */
};

/* The first member of a hold or an object. It links those that are spare, or are to be freed. */
struct xtc__lm_chain {
    struct xtc__lm_chain *next;
};

struct xtc__lm_spares {
    struct xtc__lm_chain *first;
    uint32_t count;
};

/* How many of an object's holds, or of its waits, have each mode. */
struct xtc__lm_tally {
    uint32_t modes; /* a bit for each mode whose count is not 0 */
    uint32_t counts[XTC_LOCK_MODES_MAX];
};

struct xtc__lm_object {
    struct xtc__lm_chain chain; /* also links the objects of a hash bucket */
    uint64_t hash;
    size_t size, capacity; /* the length of `name`, and the room for it */
    struct xtc__list holds, waits;
    struct xtc__lm_tally held, wanted;
    unsigned char name[];
};

/* One locker's lock on one object. */
struct xtc__lm_hold {
    struct xtc__lm_chain chain;
    struct xtc__list in_object, in_share;
    struct xtc__lm_object *object;
    struct xtc__lm_locker *locker;
    uint64_t task_id; /* of the task that took the lock; 0 for a thread */
    uint32_t modes;
    uint8_t latest_mode;
    bool by_process;
};

/* The state that the deadlock check keeps for a wait (deadlock.c). */
struct xtc__lm_visit {
    struct xtc__lm_wait *leader; /* the first wait for this object and mode */
    /*
     * Cursors into the object's holds and waits. Nothing before them needs another visit. Only the
     * leader's are used, and all the waits with that leader share them.
     */
    struct xtc__list *next_hold;
    struct xtc__list *next_wait;
    /* This wait's own cursor into the holds, used once `next_hold` is at its locker's own hold. */
    struct xtc__list *past_own;
    struct xtc__lm_wait *from; /* the previous wait on the search path, or the next victim */
    uint64_t check;            /* the number of the check that wrote this struct */
    uint32_t position;         /* the wait's place in its object's queue */
    uint8_t state;
};

/*
 * A request that waits. It is stored in its locker rather than on the waiter's stack, because each
 * stack that the deadlock check touched would cost a cache miss and a TLB miss. As soon as the wait
 * has a verdict, the record may be reused for another request, even before the waiter has run.
 */
struct xtc__lm_wait {
    struct xtc__list in_object, in_partition;
    struct xtc__lm_object *object;
    unsigned mode;
    struct xtc__lm_visit visit;
    struct xtc__lm_partition *partition;
    struct xtc__contender *contender; /* on the waiter's stack, and in the partition's queue */
    struct xtc__lm_hold *own;         /* the locker's hold on the object, or NULL */
    struct xtc__lm_hold *spare;       /* set aside so that a grant need not allocate */
};

/* What one locker holds and waits for in one partition. */
struct xtc__lm_share {
    struct xtc__list holds;
    struct xtc__lm_wait *wait;
    uint32_t n_holds; /* written with the partition's lock held, but also read without it */
};

struct xtc__lm_locker {
    xtc_locker_t token;           /* atomic; 0 while it is free */
    struct xtc__lm_share *shares; /* one for each partition; the pointer never changes */
    uint64_t user_id;             /* atomic; changed with `lockers_lock` held; see locker.h */
    uint32_t index;
    uint32_t n_failures; /* atomic: how often it has been failed, as by xtc_lockmgr_failchk() */
    /* `is_waiting` is atomic. It and `wait` change only under the lock of the wait's partition. */
    bool is_waiting;
    struct xtc__lm_wait wait;
    uint64_t serial; /* does not change while the locker has a token */

    /* `lockers_lock` protects the rest. A link that is in no list points to itself. */
    struct xtc__list in_owner; /* in its owner's `owned` list (ties.c), or in `free_lockers` */
    struct xtc__list in_user;  /* in its user's `used` list */
    struct xtc__lm_ties *user; /* NULL unless its user is a fiber */
    uint8_t loan;              /* atomic; see locker.h */
};

struct xtc__lm_partition {
    struct xtc__waitq queue;
    uint32_t index;
    uint32_t n_buckets; /* a power of two */
    struct xtc__lm_chain **buckets;
    struct xtc__lm_spares spare_objects, spare_holds;
    uint32_t n_objects, n_held, n_waiting;
    uint64_t n_acquires, n_releases, n_timeouts;
    struct xtc__list waits;
    struct xtc__lm_chain *first_buckets[XTC__LM_FIRST_BUCKETS];
    char apart[XTC_CACHE_LINE]; /* keeps the next partition on another cache line */
};

struct xtc_lockmgr {
    /* Set at creation and never changed. */
    uint32_t n_partitions, n_modes;
    uint32_t blocks[XTC_LOCK_MODES_MAX];     /* for each held mode, the requests that it blocks */
    uint32_t blocked_by[XTC_LOCK_MODES_MAX]; /* for each request, the held modes that block it */
    int64_t detect_interval_ns;
    xtc_lock_victim_t victim;
    xtc_lock_detect_t detect_mode;
    struct xtc__lm_partition *routes[1 << XTC__LM_ROUTE_BITS];

    /*
     * The arrays of lockers, each followed in memory by its lockers' shares. Each pointer is
     * atomic, and is set once, with `lockers_lock` held.
     */
    struct xtc__lm_locker *chunks[XTC__LM_INDEX_BITS];

    /* Atomic. The handle, each call that may switch, and each fiber's ties have a reference. */
    uint32_t n_refs;
    bool destroyed; /* atomic */

    xtc__spinlock_t lockers_lock;
    uint32_t n_lockers;
    uint32_t next_chunk;
    struct xtc__list free_lockers;

    /* These are written only with every partition's lock held. */
    uint64_t n_checks, n_victims, random_state;

    char apart[XTC_CACHE_LINE];
    struct xtc__lm_partition partitions[];
};

/* The wakes and frees that must wait until the locks are released. Initialise it to zero. */
struct xtc__lm_deferred {
    struct xtc__wake_list wakes;
    struct xtc__lm_chain *garbage;
};

/*
 * Does the deferred wakes and frees. No lock may be held. A task that it wakes may destroy the
 * manager, so the caller must not use the manager afterwards unless it has a reference.
 */
void xtc__lm_run_deferred(const struct xtc__lm_deferred *deferred);

static inline void xtc__lm_unlock_and_run_deferred(struct xtc__lm_partition *partition,
                                                   const struct xtc__lm_deferred *deferred) {
    xtc__waitq_unlock(&partition->queue);
    if (XTC_UNLIKELY(deferred->wakes.first != NULL || deferred->garbage != NULL)) {
        xtc__lm_run_deferred(deferred);
    }
}

void xtc__lm_lock_all(xtc_lockmgr_t *mgr);
void xtc__lm_unlock_all(xtc_lockmgr_t *mgr);

static inline void xtc__lm_lock_lockers(xtc_lockmgr_t *mgr) {
    xtc__spin_lock(&mgr->lockers_lock, XTC__RANK_LEAF);
}

static inline void xtc__lm_unlock_lockers(xtc_lockmgr_t *mgr) {
    xtc__spin_unlock(&mgr->lockers_lock, XTC__RANK_LEAF);
}

static inline void xtc__lm_ref(xtc_lockmgr_t *mgr) {
    (void)XTC_FETCH_ADD(&mgr->n_refs, 1, RELAXED);
}

/* Drops a reference, and frees the manager with the last one. No lock may be held. */
void xtc__lm_unref(void *handle);

static inline int xtc__lm_fail_null(const char *call) {
    return xtc__fail(XTC_E_INVAL, call, "the manager is NULL");
}

static inline int xtc__lm_fail_destroyed(const char *call) {
    return xtc__fail(XTC_E_INVAL, call, "the manager was destroyed during the call");
}

#endif
