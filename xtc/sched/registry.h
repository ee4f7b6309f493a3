/* The list of every executor in the program, standalone loops included. */
#ifndef XTC_SCHED_REGISTRY_H
#define XTC_SCHED_REGISTRY_H

#include <pthread.h>

#include "xtc/sched/peers.h"

XTC_BEGIN_DECLS

struct xtc__registry {
    xtc__spinlock_t lock; /* guards the lists and `n_loops` */
    int n_loops;          /* of the live executors */
    struct xtc__list live;
    struct xtc__list spare;     /* finished, and ready for reuse */
    struct xtc__list inherited; /* from before a fork, and never used again */
    int n_numbered;             /* atomic: the next loop's `number` */
    pthread_once_t start_up;    /* a forked child starts up anew, as a daemon must */
};

/* tools/gdb finds it by this name. */
extern XTC_HIDDEN struct xtc__registry xtc__registry;

/* While the registry is locked, no loop comes or goes. */
void xtc__registry_lock(void);
void xtc__registry_unlock(void);

/* Under the lock: the loop after `loop`, oldest executor first. NULL starts and ends the walk. */
struct xtc_loop *xtc__registry_next(struct xtc_loop *loop);

XTC_END_DECLS

#endif
