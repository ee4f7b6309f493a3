/* The blocking pool, for the layers above. */
#ifndef XTC_BLOCKING_POOL_H
#define XTC_BLOCKING_POOL_H

#include <xtc_blocking.h>

#include "xtc/sched/wait.h"

XTC_BEGIN_DECLS

struct xtc__work {
    xtc_blocking_fn fn;
    void *arg;
    /*
     * NULL for work that its caller outlasts. Otherwise the work is on the heap, and unless the run
     * returns XTC_OK this frees it, on some thread, once the pool is done with it.
     */
    void (*discard)(void *arg);
    /*
     * NULL, or the file operation that this work finishes. That has fired aio__submit, so the
     * pool's probes stay silent and the caller parks as it did for the ring.
     */
    const void *aio;
    bool needs_room; /* fail if the queue is full */
    bool must_run;   /* a kill does not withdraw it */
    int result;
    int state;                 /* under the pool's mutex */
    struct xtc__waiter waiter; /* made by the caller */
};

/*
 * Has the pool call it, for a caller that can wait. XTC_OK once it has, also if a kill came
 * meanwhile. XTC_E_AGAIN or XTC_E_ABORTED if the caller gave up, with no error set; or
 * XTC_E_RESOURCE, as an error of `call`.
 */
int xtc__work_run(const char *call, struct xtc__work *work, int64_t deadline_ns);

/*
 * The same with no deadline, and in place off a loop. It makes the waiter itself. Only
 * XTC_E_ABORTED comes with no error set, and it never acts on a kill.
 */
int xtc__work_call(const char *call, struct xtc__work *work);

/* A pool for a simulation, of the real one's size. NULL if there is no memory. */
struct xtc__pool *xtc__pool_make(const struct xtc__seam *seam);

/* From inside that simulation. It waits for the jobs that are left. */
void xtc__pool_free(struct xtc__pool *pool);

XTC_END_DECLS

#endif
