/*
 * A lock whose waiters block their thread instead of spinning, for critical sections that may make
 * a system call. It blocks through a seam, so it works in a simulation too. A zeroed one is
 * unlocked.
 */
#ifndef XTC_BASE_MUTEX_H
#define XTC_BASE_MUTEX_H

#include "xtc/base/seam.h"

XTC_BEGIN_DECLS

typedef struct xtc__mutex {
    uint32_t state;
} xtc__mutex_t;

/* Every user of a given mutex must pass the same seam. */
void xtc__mutex_lock(xtc__mutex_t *mutex, const struct xtc__seam *seam);
bool xtc__mutex_try_lock(xtc__mutex_t *mutex);
void xtc__mutex_unlock(xtc__mutex_t *mutex, const struct xtc__seam *seam);

XTC_END_DECLS

#endif
