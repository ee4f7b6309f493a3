/*
 * The rules for who may hold an object, and the changes to its holds and waits. A set of modes has
 * a bit for each mode. The partition's lock must be held for every function here.
 */
#ifndef XTC_LOCK_LOCKMGR_GRANT_H
#define XTC_LOCK_LOCKMGR_GRANT_H

#include "xtc/lock/lockmgr/table.h"

/* Removes the lowest mode from a set, which must not be empty, and returns it. */
static inline unsigned xtc__lm_next_mode(uint32_t *modes) {
    unsigned mode = (unsigned)__builtin_ctz(*modes);

    *modes &= *modes - 1;
    return mode;
}

static inline void xtc__lm_tally_add(struct xtc__lm_tally *tally, unsigned mode) {
    tally->counts[mode]++;
    tally->modes |= 1U << mode;
}

static inline void xtc__lm_tally_remove_one(struct xtc__lm_tally *tally, unsigned mode) {
    if (--tally->counts[mode] == 0) {
        tally->modes &= ~(1U << mode);
    }
}

static inline void xtc__lm_tally_remove(struct xtc__lm_tally *tally, uint32_t modes) {
    while (modes != 0) {
        xtc__lm_tally_remove_one(tally, xtc__lm_next_mode(&modes));
    }
}

/* Returns the modes that block `mode` or that it blocks. It may not overtake a wait for those. */
static inline uint32_t xtc__lm_clashes(const xtc_lockmgr_t *mgr, unsigned mode) {
    return mgr->blocks[mode] | mgr->blocked_by[mode];
}

/* Returns the set of modes that a hold blocks. */
uint32_t xtc__lm_hold_blocks(const xtc_lockmgr_t *mgr, const struct xtc__lm_hold *hold);

/* Returns whether a hold other than `own`, which may be NULL, blocks `mode`. */
bool xtc__lm_is_blocked(const xtc_lockmgr_t *mgr, const struct xtc__lm_object *object,
                        const struct xtc__lm_hold *own, unsigned mode);

/*
 * Returns the locker's hold on the object, or NULL. It searches the object's holds and the locker's
 * in step, so the shorter list bounds the cost.
 */
static inline struct xtc__lm_hold *xtc__lm_hold_find(struct xtc__lm_partition *partition,
                                                     struct xtc__lm_object *object,
                                                     struct xtc__lm_locker *locker) {
    struct xtc__list *share = &locker->shares[partition->index].holds;

    for (struct xtc__list *theirs = object->holds.next, *ours = share->prev;
         theirs != &object->holds && ours != share; theirs = theirs->next, ours = ours->prev) {
        struct xtc__lm_hold *hold = XTC_CONTAINER_OF(theirs, struct xtc__lm_hold, in_object);

        if (hold->locker == locker) {
            return hold;
        }
        hold = XTC_CONTAINER_OF(ours, struct xtc__lm_hold, in_share);
        if (hold->object == object) {
            return hold;
        }
    }
    return NULL;
}

/* Takes a spare hold, which must exist, and records `task` as its taker (NULL for a thread). */
static inline struct xtc__lm_hold *xtc__lm_hold_take(struct xtc__lm_partition *partition,
                                                     const struct xtc__task *task) {
    struct xtc__lm_hold *hold = (struct xtc__lm_hold *)xtc__lm_spare_take(&partition->spare_holds);

    hold->task_id = task != NULL ? task->id : 0;
    hold->by_process = task != NULL && task->kind == XTC__TASK_PROC;
    return hold;
}

/* Grants a locker its first mode on an object. */
static inline void xtc__lm_hold_start(struct xtc__lm_partition *partition,
                                      struct xtc__lm_hold *hold, struct xtc__lm_object *object,
                                      struct xtc__lm_locker *locker, unsigned mode) {
    struct xtc__lm_share *share = &locker->shares[partition->index];

    hold->object = object;
    hold->locker = locker;
    hold->modes = 1U << mode;
    hold->latest_mode = (uint8_t)mode;
    xtc__list_append(&object->holds, &hold->in_object);
    xtc__list_append(&share->holds, &hold->in_share);
    xtc__lm_tally_add(&object->held, mode);
    XTC_STORE(&share->n_holds, share->n_holds + 1, RELAXED);
    partition->n_held++;
    partition->n_acquires++;
}

/* Adds a mode to an existing hold, and drops any of its modes that the new one covers. */
void xtc__lm_hold_extend(const xtc_lockmgr_t *mgr, struct xtc__lm_partition *partition,
                         struct xtc__lm_hold *hold, unsigned mode);

/* Removes the set of modes `dropped` from a hold, and adds `mode`. */
void xtc__lm_hold_replace(struct xtc__lm_hold *hold, uint32_t dropped, unsigned mode);

/* Grants each of the object's waits that is not blocked, or passes it over if its loop is held. */
void xtc__lm_promote(const xtc_lockmgr_t *mgr, struct xtc__lm_object *object,
                     struct xtc__lm_deferred *deferred);

/* Unlinks a hold. Unlike xtc__lm_hold_end(), it neither grants waits nor removes the object. */
static inline void xtc__lm_hold_remove(struct xtc__lm_partition *partition,
                                       struct xtc__lm_share *share, struct xtc__lm_hold *hold,
                                       struct xtc__lm_deferred *deferred) {
    struct xtc__lm_object *object = hold->object;

    xtc__list_remove(&hold->in_object);
    xtc__list_remove(&hold->in_share);
    if (XTC_LIKELY(hold->modes == 1U << hold->latest_mode)) {
        xtc__lm_tally_remove_one(&object->held, hold->latest_mode);
    } else {
        xtc__lm_tally_remove(&object->held, hold->modes);
    }
    XTC_STORE(&share->n_holds, share->n_holds - 1, RELAXED);
    partition->n_held--;
    partition->n_releases++;
    xtc__lm_spare_give(&partition->spare_holds, &hold->chain, deferred);
}

/* Releases a hold, grants the waits that it blocked, and removes the object if nobody holds it. */
static inline void xtc__lm_hold_end(const xtc_lockmgr_t *mgr, struct xtc__lm_partition *partition,
                                    struct xtc__lm_hold *hold, struct xtc__lm_deferred *deferred) {
    struct xtc__lm_share *share = &hold->locker->shares[partition->index];
    struct xtc__lm_object *object = hold->object;

    if (XTC_UNLIKELY(share->wait != NULL && share->wait->own == hold)) {
        share->wait->own = NULL;
    }
    xtc__lm_hold_remove(partition, share, hold, deferred);
    if (XTC_UNLIKELY(object->wanted.modes != 0)) {
        xtc__lm_promote(mgr, object, deferred);
    }
    if (object->held.modes == 0) {
        xtc__lm_object_remove(partition, object, deferred);
    }
}

static inline struct xtc__lm_wait *xtc__lm_wait_in_object(struct xtc__list *node) {
    return XTC_CONTAINER_OF(node, struct xtc__lm_wait, in_object);
}

static inline struct xtc__lm_wait *xtc__lm_wait_in_partition(struct xtc__list *node) {
    return XTC_CONTAINER_OF(node, struct xtc__lm_wait, in_partition);
}

static inline struct xtc__lm_locker *xtc__lm_wait_locker(struct xtc__lm_wait *wait) {
    return XTC_CONTAINER_OF(wait, struct xtc__lm_locker, wait);
}

/*
 * Decides where a request goes in the object's queue. Returns NULL if it can be granted at once, or
 * else the node before which it must wait. `own` is the locker's hold on the object, or NULL.
 */
struct xtc__list *xtc__lm_place(const xtc_lockmgr_t *mgr, struct xtc__lm_object *object,
                                const struct xtc__lm_hold *own, unsigned mode);

/* Queues a wait whose locker is already marked as waiting. */
void xtc__lm_wait_start(struct xtc__lm_wait *wait, struct xtc__list *before);

/*
 * Takes a wait out of the object's and the partition's lists, after which its record may be reused.
 * Its contender stays in the handoff queue. The caller then calls xtc__lm_promote() for the waits
 * that were behind it.
 */
void xtc__lm_wait_end(struct xtc__lm_wait *wait, struct xtc__lm_deferred *deferred);

/* Gives another caller's wait a final verdict, and ends it with xtc__lm_wait_end(). */
void xtc__lm_wait_finish(struct xtc__lm_wait *wait, enum xtc__lm_verdict verdict,
                         struct xtc__lm_deferred *deferred);

/* Ends another caller's wait without a grant, and grants the waits that it was blocking. */
void xtc__lm_refuse(const xtc_lockmgr_t *mgr, struct xtc__lm_wait *wait,
                    enum xtc__lm_verdict verdict, struct xtc__lm_deferred *deferred);

#endif
