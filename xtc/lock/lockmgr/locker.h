/* Lockers: their tokens, and their ties to the fibers that made them. */
#ifndef XTC_LOCK_LOCKMGR_LOCKER_H
#define XTC_LOCK_LOCKMGR_LOCKER_H

#include "xtc/lock/lockmgr/manager.h"

XTC_BEGIN_DECLS

/* The record that a token names, whoever has it now, or NULL if there is none. */
XTC_INLINE struct xtc__lm_locker *xtc__lm_locker_find(xtc_lockmgr_t *mgr, xtc_locker_t token) {
    uint32_t index = (uint32_t)token & ((1U << XTC__LM_INDEX_BITS) - 1);
    unsigned n = 31U ^ (unsigned)__builtin_clz(index | 1);
    /* Acquire: pairs with the store that publishes the chunk. */
    char *chunk = XTC_LOAD(&mgr->chunks[n], ACQUIRE);

    return chunk != NULL
               ? (struct xtc__lm_locker *)(void *)(chunk + (index ^ 1U << n) * mgr->locker_bytes)
               : NULL;
}

/* Acquire: pairs with the store that issues the token. */
XTC_INLINE bool xtc__lm_locker_is(const struct xtc__lm_locker *locker, xtc_locker_t token) {
    return locker != NULL && XTC_LOAD(&locker->token, ACQUIRE) == token;
}

XTC_INLINE int xtc__lm_fail_stale(const char *call) {
    return xtc__fail(XTC_E_INVAL, call, "the manager has no such locker");
}

XTC_INLINE int xtc__lm_fail_waiting(const char *call) {
    return xtc__fail(XTC_E_INVAL, call, "the locker is already waiting");
}

/* The objects that it holds. Needs no lock. */
uint32_t xtc__lm_locker_n_holds(const xtc_lockmgr_t *mgr, const struct xtc__lm_locker *locker);

int xtc__lm_release_all(const char *call, xtc_lockmgr_t *mgr, xtc_locker_t token);

/* Lets go of the destroyed managers in which the calling fiber made lockers. */
void xtc__lm_forget_destroyed(void);

XTC_END_DECLS

#endif
