/* Lockers and their tokens. */
#ifndef XTC_LOCK_LOCKMGR_LOCKER_H
#define XTC_LOCK_LOCKMGR_LOCKER_H

#include "xtc/lock/lockmgr/manager.h"

XTC_BEGIN_DECLS

/* A locker's `loan`: whether it came to its user with locks, and whether a failure took those. */
enum { XTC__LM_NO_LOAN, XTC__LM_LENT, XTC__LM_LOST };

/* A `user_id` is the user's task id, 0 for a thread, or one of these. */
#define XTC__LM_NOBODY UINT64_MAX
#define XTC__LM_FAILING (UINT64_MAX - 1) /* its user has ended, and its locks are going */

/* The record that a token names, whoever has it now, or NULL if there is none. */
static inline struct xtc__lm_locker *xtc__lm_locker_find(xtc_lockmgr_t *mgr, xtc_locker_t token) {
    uint32_t index = (uint32_t)token & ((1U << XTC__LM_INDEX_BITS) - 1);
    unsigned n = 31U ^ (unsigned)__builtin_clz(index | 1);
    /* Acquire: pairs with the store that publishes the chunk. */
    struct xtc__lm_locker *chunk = XTC_LOAD(&mgr->chunks[n], ACQUIRE);

    return chunk != NULL ? &chunk[index ^ 1U << n] : NULL;
}

/* Acquire: pairs with the store that issues the token. */
static inline bool xtc__lm_locker_is(const struct xtc__lm_locker *locker, xtc_locker_t token) {
    return locker != NULL && XTC_LOAD(&locker->token, ACQUIRE) == token;
}

/* Under a partition's lock, for a locker that has a hold there or has just been found valid. */
static inline xtc_locker_t xtc__lm_locker_token(const struct xtc__lm_locker *locker) {
    return locker->serial << XTC__LM_INDEX_BITS | locker->index;
}

static inline int xtc__lm_fail_stale(const char *call) {
    return xtc__fail(XTC_E_INVAL, call, "the manager has no such locker");
}

static inline int xtc__lm_fail_waiting(const char *call) {
    return xtc__fail(XTC_E_INVAL, call, "the locker is already waiting");
}

/* The objects that it holds. Needs no lock. */
uint32_t xtc__lm_locker_n_holds(const xtc_lockmgr_t *mgr, const struct xtc__lm_locker *locker);

int xtc__lm_release_all(const char *call, xtc_lockmgr_t *mgr, xtc_locker_t token);

/* A locker that is tied to nobody. */
int xtc__lm_locker_make(const char *call, xtc_lockmgr_t *mgr, xtc_locker_t *out);

/* Ends its wait and releases its locks, while its token is `token`. Returns their number. */
int xtc__lm_locker_fail(xtc_lockmgr_t *mgr, struct xtc__lm_locker *locker, xtc_locker_t token,
                        struct xtc__lm_dues *dues);

/* The same for one whose token the caller has cleared, which is then free. */
int xtc__lm_locker_retire(xtc_lockmgr_t *mgr, struct xtc__lm_locker *locker);

/* Under `lockers_lock`. */
static inline void xtc__lm_unlink(struct xtc__list *link) {
    xtc__list_remove(link);
    xtc__list_init(link);
}

XTC_END_DECLS

#endif
