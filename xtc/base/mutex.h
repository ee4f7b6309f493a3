/* A lock that sleeps, through a seam, for sections that may make a system call. Zero is unlocked.
 */
#ifndef XTC_BASE_MUTEX_H
#define XTC_BASE_MUTEX_H

#include "xtc/base/seam.h"

XTC_BEGIN_DECLS

typedef struct xtc__mutex {
    uint32_t state;
} xtc__mutex_t;

/* All who use one mutex give the same seam. */
void xtc__mutex_lock(xtc__mutex_t *mutex, const struct xtc__seam *seam);
bool xtc__mutex_try_lock(xtc__mutex_t *mutex);
void xtc__mutex_unlock(xtc__mutex_t *mutex, const struct xtc__seam *seam);

XTC_END_DECLS

#endif
