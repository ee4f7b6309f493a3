#include "xtc/base/mutex.h"

#include "platforms/cpu/sanitizer.h"

enum { MUTEX_FREE, MUTEX_HELD, MUTEX_CONTENDED };

bool xtc__mutex_try_lock(xtc__mutex_t *mutex) {
    uint32_t state = MUTEX_FREE;

    xtc__runtime_enter();
    if (!XTC_CAS(&mutex->state, &state, MUTEX_HELD, ACQUIRE)) {
        return false;
    }
    xtc__tsan_acquire(mutex);
    return true;
}

void xtc__mutex_lock(xtc__mutex_t *mutex, const struct xtc__seam *seam) {
    if (xtc__mutex_try_lock(mutex)) {
        return;
    }
    while (XTC_SWAP(&mutex->state, MUTEX_CONTENDED, ACQUIRE) != MUTEX_FREE) {
        seam->futex_wait(&mutex->state, MUTEX_CONTENDED, XTC_NEVER);
    }
    xtc__tsan_acquire(mutex);
}

void xtc__mutex_unlock(xtc__mutex_t *mutex, const struct xtc__seam *seam) {
    xtc__tsan_release(mutex);
    if (XTC_SWAP(&mutex->state, MUTEX_FREE, RELEASE) == MUTEX_CONTENDED) {
        seam->futex_wake(&mutex->state);
    }
}
