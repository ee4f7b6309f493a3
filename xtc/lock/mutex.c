/* The public calls of the mutex, the read-write lock and the lwlock, which all use lock.h. */
#include <string.h>
#include <xtc_lwlock.h>

#include "xtc/base/report.h"
#include "xtc/lock/lock.h"
#include "xtc/mem/block.h"

_Static_assert(sizeof(struct xtc__lock) <= sizeof((xtc_lwlock_t *)0)->opaque,
               "an lwlock holds one");

static inline struct xtc__lock *mutex_core(void *handle) {
    return handle;
}

/* `out` is an `xtc_amutex_t **` or an `xtc_arwlock_t **`. */
static int mutex_create(const char *call, enum xtc__lock_kind kind, void *out) {
    struct xtc__lock *lock;

    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, call, "the output is NULL");
    }
    lock = xtc__alloc(call, sizeof *lock);
    if (lock != NULL) {
        xtc__lock_init(lock, kind, 0);
    }
    memcpy(out, &lock, sizeof(void *));
    return lock != NULL ? XTC_OK : XTC_E_NOMEM;
}

static void mutex_destroy(void *handle) {
    if (handle != NULL) {
        xtc__lock_destroy(mutex_core(handle));
    }
}

int xtc_amutex_create(xtc_amutex_t **out) {
    return mutex_create(__func__, XTC__LOCK_AMUTEX, out);
}

void xtc_amutex_destroy(xtc_amutex_t *mutex) {
    mutex_destroy(mutex);
}

int xtc_amutex_lock(xtc_amutex_t *mutex, int64_t timeout_ns) {
    return xtc__lock_acquire(mutex_core(mutex), timeout_ns, true, __func__);
}

int xtc_amutex_try_lock(xtc_amutex_t *mutex) {
    return xtc__lock_try(mutex_core(mutex), true, __func__);
}

int xtc_amutex_lock_to_repair(xtc_amutex_t *mutex, int64_t timeout_ns) {
    return xtc__lock_acquire_to_repair(mutex_core(mutex), timeout_ns, __func__);
}

int xtc_amutex_unlock(xtc_amutex_t *mutex) {
    return xtc__lock_release(mutex_core(mutex), __func__);
}

int xtc_amutex_owner_died(xtc_amutex_t *mutex) {
    return xtc__lock_owner_died(mutex_core(mutex), __func__);
}

int xtc_amutex_mark_repaired(xtc_amutex_t *mutex) {
    return xtc__lock_mark_repaired(mutex_core(mutex), __func__);
}

int xtc_amutex_holders(xtc_amutex_t *mutex, xtc_lock_holder_t *out, int cap) {
    return xtc__lock_holders(mutex_core(mutex), out, cap, __func__);
}

int xtc_arwlock_create(xtc_arwlock_t **out) {
    return mutex_create(__func__, XTC__LOCK_ARWLOCK, out);
}

void xtc_arwlock_destroy(xtc_arwlock_t *lock) {
    mutex_destroy(lock);
}

int xtc_arwlock_rdlock(xtc_arwlock_t *lock, int64_t timeout_ns) {
    return xtc__lock_acquire(mutex_core(lock), timeout_ns, false, __func__);
}

int xtc_arwlock_wrlock(xtc_arwlock_t *lock, int64_t timeout_ns) {
    return xtc__lock_acquire(mutex_core(lock), timeout_ns, true, __func__);
}

int xtc_arwlock_lock_to_repair(xtc_arwlock_t *lock, int64_t timeout_ns) {
    return xtc__lock_acquire_to_repair(mutex_core(lock), timeout_ns, __func__);
}

int xtc_arwlock_unlock(xtc_arwlock_t *lock) {
    return xtc__lock_release(mutex_core(lock), __func__);
}

int xtc_arwlock_owner_died(xtc_arwlock_t *lock) {
    return xtc__lock_owner_died(mutex_core(lock), __func__);
}

int xtc_arwlock_mark_repaired(xtc_arwlock_t *lock) {
    return xtc__lock_mark_repaired(mutex_core(lock), __func__);
}

int xtc_arwlock_holders(xtc_arwlock_t *lock, xtc_lock_holder_t *out, int cap) {
    return xtc__lock_holders(mutex_core(lock), out, cap, __func__);
}

static inline uint16_t lwlock_address_hash(const xtc_lwlock_t *lock) {
    return (uint16_t)((uint64_t)(uintptr_t)lock * UINT64_C(0x9e3779b97f4a7c15) >> 48);
}

int xtc_lwlock_init(xtc_lwlock_t *lock, uint16_t tranche) {
    if (lock == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the lock is NULL");
    }
    *lock = (xtc_lwlock_t){{0}, {0}};
    xtc__lock_init(mutex_core(lock), XTC__LOCK_LWLOCK, tranche);
    mutex_core(lock)->address_hash = lwlock_address_hash(lock);
    return XTC_OK;
}

/*
 * Returns the lock inside an lwlock, or NULL if `lock` is NULL or was not initialised at this
 * address. That catches zeroed memory, and a copy, whose lists would point into the original.
 */
static inline struct xtc__lock *lwlock_core(xtc_lwlock_t *lock) {
    struct xtc__lock *core = mutex_core(lock);

    return core != NULL && core->kind == XTC__LOCK_LWLOCK &&
                   core->address_hash == lwlock_address_hash(lock)
               ? core
               : NULL;
}

static inline int lwlock_check(const char *call, xtc_lwlock_t *lock, xtc_lwlock_mode_t mode) {
    if (XTC_UNLIKELY(lwlock_core(lock) == NULL)) {
        return xtc__fail(XTC_E_INVAL, call, "the lock is NULL, or has had no init at this address");
    }
    if (XTC_UNLIKELY(mode != XTC_LW_EXCLUSIVE && mode != XTC_LW_SHARED)) {
        return xtc__fail(XTC_E_INVAL, call, "the mode is no XTC_LW_ value");
    }
    return XTC_OK;
}

void xtc_lwlock_destroy(xtc_lwlock_t *lock) {
    mutex_destroy(lwlock_core(lock));
}

int xtc_lwlock_acquire(xtc_lwlock_t *lock, xtc_lwlock_mode_t mode) {
    int rc = lwlock_check(__func__, lock, mode);

    return rc != XTC_OK ? rc
                        : xtc__lock_acquire(mutex_core(lock), XTC_FOREVER, mode == XTC_LW_EXCLUSIVE,
                                            __func__);
}

int xtc_lwlock_acquire_cond(xtc_lwlock_t *lock, xtc_lwlock_mode_t mode) {
    int rc = lwlock_check(__func__, lock, mode);

    return rc != XTC_OK ? rc : xtc__lock_try(mutex_core(lock), mode == XTC_LW_EXCLUSIVE, __func__);
}

int xtc_lwlock_lock_to_repair(xtc_lwlock_t *lock, int64_t timeout_ns) {
    return xtc__lock_acquire_to_repair(lwlock_core(lock), timeout_ns, __func__);
}

void xtc_lwlock_release(xtc_lwlock_t *lock) {
    struct xtc__lock *core = lwlock_core(lock);

    if (XTC_LIKELY(xtc__lock_release(core, __func__) == XTC_OK)) {
        return;
    }
    if (core != NULL) {
        xtc__report("%s, of tranche %d", xtc_last_error(), core->tranche);
    } else {
        xtc__report("%s", xtc_last_error());
    }
}

int xtc_lwlock_held_by_me(xtc_lwlock_t *lock) {
    return lwlock_core(lock) != NULL && xtc__lock_own_hold(mutex_core(lock)) != NULL;
}

int xtc_lwlock_held_by_me_in_mode(xtc_lwlock_t *lock, xtc_lwlock_mode_t mode) {
    const struct xtc__hold *hold =
        lwlock_core(lock) != NULL ? xtc__lock_own_hold(mutex_core(lock)) : NULL;

    return hold != NULL && mode == (hold->exclusive ? XTC_LW_EXCLUSIVE : XTC_LW_SHARED);
}

int xtc_lwlock_owner_died(xtc_lwlock_t *lock) {
    return xtc__lock_owner_died(lwlock_core(lock), __func__);
}

int xtc_lwlock_mark_repaired(xtc_lwlock_t *lock) {
    return xtc__lock_mark_repaired(lwlock_core(lock), __func__);
}

int xtc_lwlock_holders(xtc_lwlock_t *lock, xtc_lock_holder_t *out, int cap) {
    return xtc__lock_holders(lwlock_core(lock), out, cap, __func__);
}
