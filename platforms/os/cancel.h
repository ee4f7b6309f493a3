/*
 * Stops pthread_cancel() from taking effect inside the library. Many libc calls are cancellation
 * points, and a thread that ended at one could leave a lock held, a waiter in a queue, or a loop
 * that is never woken.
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

/*
 * Disables cancellation of the calling thread until the end of the enclosing block. A request stays
 * pending meanwhile. This expands to a declaration, so put it among the block's declarations.
 */
#define XTC_HOLD_OFF_CANCEL                                                                        \
    __attribute__((cleanup(xtc__cancel_restore), unused)) const int xtc__cancel_state =            \
        xtc__cancel_disable()

#endif
