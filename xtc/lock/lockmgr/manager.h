/*
 * The lock manager's records.
 *
 * An object hashes to a partition, whose lock guards the object, its holds, its waits, and each
 * locker's *share*: what that locker has in the partition. So a get or a put takes one lock. The
 * deadlock check takes them all, in order. Nothing is allocated, freed or woken under a lock; what
 * a critical section owes of that goes into an xtc__lm_dues.
 *
 * Whenever a partition is unlocked:
 *  - each wait is blocked, by another locker's hold or by a clashing wait ahead of it;
 *  - each object in the table has a hold.
 *
 * A locker's memory lasts as long as the manager, and its token is checked under the partition's
 * lock. Freeing one clears the token and then visits every partition, so no request outlives it.
 */
#ifndef XTC_LOCK_LOCKMGR_MANAGER_H
#define XTC_LOCK_LOCKMGR_MANAGER_H

#include <xtc_lockmgr.h>

#include "xtc/lock/handoff.h"

XTC_BEGIN_DECLS

enum {
    XTC__LM_INDEX_BITS = 24, /* a token is a serial number above a locker's index */
    XTC__LM_FIRST_INDEX = XTC_CAPACITY(4, 1), /* chunk n has the indexes from 2^n up to 2^(n+1) */
    XTC__LM_FIRST_BUCKETS = XTC_CAPACITY(8, 1),
    XTC__LM_ROUTE_BITS = 7, /* the top bits of a hash, which choose the partition */
};

/* How a wait ends, other than by its timeout or a kill. */
enum xtc__lm_verdict {
    XTC__LM_GRANTED,
    XTC__LM_VICTIM,
    XTC__LM_FAILED,
    XTC__LM_DESTROYED,
    XTC__LM_PASSED_OVER, /* its loop was held when its turn came, so it has to ask again */
};

/* Starts each record that can be spare, or due to be freed. */
struct xtc__lm_chain {
    struct xtc__lm_chain *next;
};

struct xtc__lm_spares {
    struct xtc__lm_chain *first;
    uint32_t count;
};

/* How many of an object's holds, or of its waits, have each mode. */
struct xtc__lm_tally {
    uint32_t modes; /* those whose count is not 0 */
    uint32_t counts[XTC_LOCK_MODES_MAX];
};

struct xtc__lm_object {
    struct xtc__lm_chain chain; /* also in its bucket */
    uint64_t hash;
    size_t size, capacity;
    struct xtc__list holds, waits;
    struct xtc__lm_tally held, wanted;
    unsigned char name[];
};

struct xtc__lm_hold {
    struct xtc__lm_chain chain;
    struct xtc__list in_object, in_share;
    struct xtc__lm_object *object;
    struct xtc__lm_locker *locker;
    uint64_t task_id; /* of its taker; 0 for a thread */
    uint32_t modes;
    uint8_t latest_mode;
    bool by_process;
};

/* The deadlock check's notes on a wait. */
struct xtc__lm_visit {
    struct xtc__lm_wait *leader; /* the first wait for this object and mode */
    struct xtc__list *next_hold; /* in a leader: no earlier hold or wait matters any more */
    struct xtc__list *next_wait;
    struct xtc__list *past_own; /* likewise, once the leader's `next_hold` is this wait's own */
    struct xtc__lm_wait *from;  /* the one before it on the path, or the next victim */
    uint64_t check;             /* the number of the check that wrote these */
    uint32_t position;
    uint8_t state;
};

/*
 * Part of its locker, so that the deadlock check stays off the waiters' stacks, each of which would
 * cost it a cache miss and a TLB miss. Once it has a verdict, it may serve another request.
 */
struct xtc__lm_wait {
    struct xtc__list in_object, in_partition;
    struct xtc__lm_object *object;
    unsigned mode;
    struct xtc__lm_visit visit;
    struct xtc__lm_partition *partition;
    struct xtc__contender *contender; /* on the waiter's stack, and in the partition's queue */
    struct xtc__lm_hold *own;         /* the locker's hold on the object, or NULL */
    struct xtc__lm_hold *spare;       /* so that a grant allocates nothing */
};

struct xtc__lm_share {
    struct xtc__list holds;
    struct xtc__lm_wait *wait;
    uint32_t n_holds; /* also atomic */
};

struct xtc__lm_locker {
    xtc_locker_t token;           /* atomic; 0 while it is free */
    struct xtc__lm_share *shares; /* immutable: one for each partition */
    uint64_t user_id;             /* atomic; changed under `lockers_lock`; see locker.h */
    uint32_t index;
    uint32_t n_failures; /* atomic: how often it has been failed */
    bool is_waiting;     /* atomic; changed under the wait's partition's lock, as is `wait` */
    struct xtc__lm_wait wait;
    uint64_t serial; /* fixed while it has a token */

    /* Under `lockers_lock`. */
    struct xtc__list in_owner; /* or among the free, or alone */
    struct xtc__list in_user;  /* or alone */
    struct xtc__lm_ties *user; /* NULL unless that is a fiber */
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
    char apart[XTC_CACHE_LINE];
};

struct xtc_lockmgr {
    /* Fixed. */
    uint32_t n_partitions, n_modes;
    uint32_t blocks[XTC_LOCK_MODES_MAX];     /* the requests that this mode blocks when held */
    uint32_t blocked_by[XTC_LOCK_MODES_MAX]; /* the held modes that block this request */
    int64_t detect_interval_ns;
    xtc_lock_victim_t victim;
    xtc_lock_detect_t detect_mode;
    struct xtc__lm_partition *routes[1 << XTC__LM_ROUTE_BITS];
    /* Atomic; each set once, under `lockers_lock`. The lockers' shares follow them. */
    struct xtc__lm_locker *chunks[XTC__LM_INDEX_BITS];

    uint32_t n_refs; /* atomic: the handle, each call that may switch, and each fiber's ties */
    bool destroyed;  /* atomic */

    xtc__spinlock_t lockers_lock;
    uint32_t n_lockers;
    uint32_t next_chunk;
    struct xtc__list free_lockers;

    /* Written under all the partitions' locks. */
    uint64_t n_checks, n_victims, random_state;

    char apart[XTC_CACHE_LINE];
    struct xtc__lm_partition partitions[];
};

/* Start it zeroed. */
struct xtc__lm_dues {
    struct xtc__wake_list wakes;
    struct xtc__lm_chain *garbage;
};

/* With no lock held. Those that it wakes may destroy the manager. */
void xtc__lm_pay(const struct xtc__lm_dues *dues);

static inline void xtc__lm_unlock_and_pay(struct xtc__lm_partition *partition,
                                          const struct xtc__lm_dues *dues) {
    xtc__waitq_unlock(&partition->queue);
    if (XTC_UNLIKELY(dues->wakes.first != NULL || dues->garbage != NULL)) {
        xtc__lm_pay(dues);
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

/* With no lock held. The last reference frees the manager. */
void xtc__lm_unref(void *handle);

static inline int xtc__lm_fail_null(const char *call) {
    return xtc__fail(XTC_E_INVAL, call, "the manager is NULL");
}

static inline int xtc__lm_fail_destroyed(const char *call) {
    return xtc__fail(XTC_E_INVAL, call, "the manager was destroyed during the call");
}

XTC_END_DECLS

#endif
