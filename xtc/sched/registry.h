/* The list of every executor in the program, standalone loops included. */
#ifndef XTC_SCHED_REGISTRY_H
#define XTC_SCHED_REGISTRY_H

#include <pthread.h>

#include "xtc/sched/peers.h"

struct xtc__registry {
    xtc__spinlock_t lock; /* protects the lists and `n_loops` */
    int n_loops;          /* the number of loops in the live executors */
    struct xtc__list live;
    struct xtc__list spare;     /* finished, and ready for reuse */
    struct xtc__list inherited; /* from before a fork, and never used again */
    int n_numbered;             /* atomic: the next loop's `number` */
    pthread_once_t start_up;    /* reset in a forked child, so that a daemon starts up again */
};

/* tools/gdb finds it by this name. */
extern XTC_HIDDEN struct xtc__registry xtc__registry;

/* While the registry is locked, no loop comes or goes. */
void xtc__registry_lock(void);
void xtc__registry_unlock(void);

/*
 * Returns the loop after `loop`, oldest executor first. Pass NULL to get the first; NULL is
 * returned after the last. The caller must hold the registry's lock.
 */
struct xtc_loop *xtc__registry_next(struct xtc_loop *loop);

#endif
