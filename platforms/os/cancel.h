/*
 * Keeps pthread_cancel() out of the library. Many of libc's calls are cancellation points, and a
 * thread that ended at one would leave a lock held, a waiter linked or a loop never woken.
 */
#ifndef XTC_PLATFORMS_OS_CANCEL_H
#define XTC_PLATFORMS_OS_CANCEL_H

#include <pthread.h>

#include "platforms/compiler.h"

static inline int xtc__cancel_disable(void) {
    int before;

    (void)pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
    return before;
}

static inline void xtc__cancel_restore(const int *before) {
    int unwanted;

    (void)pthread_setcancelstate(*before, &unwanted);
}

/* A declaration. Until the end of its block, a cancel of the calling thread stays pending. */
#define XTC_HOLD_OFF_CANCEL                                                                        \
    __attribute__((cleanup(xtc__cancel_restore), unused)) const int xtc__cancel_state =            \
        xtc__cancel_disable()

#endif
