/*
 * A read-write lock to embed by value, as in a buffer's header. It needs no allocation of its own,
 * and otherwise behaves as xtc_arwlock_t (<xtc_sync.h>) with no timeouts.
 */
#ifndef XTC_LWLOCK_H
#define XTC_LWLOCK_H

#include <xtc_sync.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Opaque. It works only where it was initialised: a copy or a moved one gives XTC_E_INVAL. */
typedef struct xtc_lwlock {
    uint64_t opaque[6];
    uint64_t reserved[2];
} xtc_lwlock_t;

typedef enum xtc_lwlock_mode { XTC_LW_EXCLUSIVE = 0, XTC_LW_SHARED = 1 } xtc_lwlock_mode_t;

/* `tranche` is the caller's number for a group of locks. Reports show it. */
XTC_API int xtc_lwlock_init(xtc_lwlock_t *lock, uint16_t tranche);

/* The caller may hold it. If others hold it or wait, that is reported and they go on. */
XTC_API void xtc_lwlock_destroy(xtc_lwlock_t *lock);

/* XTC_E_POISONED, here and in the next, if an exclusive holder has ended and left it unrepaired. */
XTC_API int xtc_lwlock_acquire(xtc_lwlock_t *lock, xtc_lwlock_mode_t mode);

/* XTC_E_AGAIN instead of a wait. Never lets another fiber run. */
XTC_API int xtc_lwlock_acquire_cond(xtc_lwlock_t *lock, xtc_lwlock_mode_t mode);

/* A release by one that does not hold it is reported and ignored. */
XTC_API void xtc_lwlock_release(xtc_lwlock_t *lock);

/* 1 or 0. */
XTC_API int xtc_lwlock_held_by_me(xtc_lwlock_t *lock);
XTC_API int xtc_lwlock_held_by_me_in_mode(xtc_lwlock_t *lock, xtc_lwlock_mode_t mode);

/* As for a mutex; the first takes the lock exclusively. */
XTC_API int xtc_lwlock_lock_to_repair(xtc_lwlock_t *lock, int64_t timeout_ns);
XTC_API int xtc_lwlock_owner_died(xtc_lwlock_t *lock);
XTC_API int xtc_lwlock_mark_repaired(xtc_lwlock_t *lock);
XTC_API int xtc_lwlock_holders(xtc_lwlock_t *lock, xtc_lock_holder_t *out, int cap);

#ifdef __cplusplus
}
#endif

#endif
