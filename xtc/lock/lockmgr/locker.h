/* Lockers: making and freeing them, checking their tokens, and releasing all their locks. */
#ifndef XTC_LOCK_LOCKMGR_LOCKER_H
#define XTC_LOCK_LOCKMGR_LOCKER_H

#include "xtc/lock/lockmgr/manager.h"

/*
 * The values of a locker's `loan`. LENT: the locker already had locks when its present user took it
 * over. LOST: that user then failed and the locks were released, so requests fail until the program
 * acknowledges it, as with xtc_lock_release_all() or xtc_lockmgr_adopt().
 */
enum { XTC__LM_NO_LOAN, XTC__LM_LENT, XTC__LM_LOST };

/* A locker's `user_id` is its user's task id, 0 for a thread, or one of these two values. */
#define XTC__LM_NOBODY UINT64_MAX
#define XTC__LM_FAILING (UINT64_MAX - 1) /* its user has failed; its locks are being released */

/*
 * Returns the locker at a token's index, or NULL if there is none. The token may be stale, so the
 * caller must check it with xtc__lm_locker_is().
 */
static inline struct xtc__lm_locker *xtc__lm_locker_find(xtc_lockmgr_t *mgr, xtc_locker_t token) {
    uint32_t index = (uint32_t)token & ((1U << XTC__LM_INDEX_BITS) - 1);
    unsigned n = 31U ^ (unsigned)__builtin_clz(index | 1);
    /* Acquire: pairs with the store that publishes the chunk. */
    struct xtc__lm_locker *chunk = XTC_LOAD(&mgr->chunks[n], ACQUIRE);

    return chunk != NULL ? &chunk[index ^ 1U << n] : NULL;
}

/*
 * Returns whether `token` is the present token of `locker`, which may be NULL. The acquire pairs
 * with the store that issues the token.
 */
static inline bool xtc__lm_locker_is(const struct xtc__lm_locker *locker, xtc_locker_t token) {
    return locker != NULL && XTC_LOAD(&locker->token, ACQUIRE) == token;
}

/*
 * Returns the token that a locker was issued, even if it is being freed. The caller must hold a
 * partition's lock, and the locker must have a hold there or have been found valid under that lock.
 */
static inline xtc_locker_t xtc__lm_locker_token(const struct xtc__lm_locker *locker) {
    return locker->serial << XTC__LM_INDEX_BITS | locker->index;
}

static inline int xtc__lm_fail_stale(const char *call) {
    return xtc__fail(XTC_E_INVAL, call, "the manager has no such locker");
}

static inline int xtc__lm_fail_waiting(const char *call) {
    return xtc__fail(XTC_E_INVAL, call, "the locker is already waiting");
}

/* Returns the number of objects that the locker holds. It needs no lock. */
uint32_t xtc__lm_locker_n_holds(const xtc_lockmgr_t *mgr, const struct xtc__lm_locker *locker);

int xtc__lm_release_all(const char *call, xtc_lockmgr_t *mgr, xtc_locker_t token);

/* Makes a locker that has no owner and no user yet. */
int xtc__lm_locker_make(const char *call, xtc_lockmgr_t *mgr, xtc_locker_t *out);

/*
 * Ends the locker's wait and releases its locks, as long as its token is still `token`. Returns the
 * number of locks released. No lock may be held.
 */
int xtc__lm_locker_fail(xtc_lockmgr_t *mgr, struct xtc__lm_locker *locker, xtc_locker_t token,
                        struct xtc__lm_deferred *deferred);

/*
 * Fails a locker whose token the caller has cleared, and puts it on the free list. Returns the
 * number of locks released. No lock may be held.
 */
int xtc__lm_locker_retire(xtc_lockmgr_t *mgr, struct xtc__lm_locker *locker);

/* Takes a locker's link out of its list, if it is in one. `lockers_lock` must be held. */
static inline void xtc__lm_unlink(struct xtc__list *link) {
    xtc__list_remove(link);
    xtc__list_init(link);
}

#endif
