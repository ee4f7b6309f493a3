/* The pool of threads that runs blocking work, as the rest of the library uses it. */
#ifndef XTC_BLOCKING_POOL_H
#define XTC_BLOCKING_POOL_H

#include <xtc_blocking.h>

#include "xtc/sched/wait.h"

/* One function call for the pool to make. */
struct xtc__work {
    xtc_blocking_fn fn;
    void *arg;
    /*
     * If this is NULL, a caller that gives up still waits for work that has begun to run. Otherwise
     * the work must be on the heap, and the caller may leave it behind. Unless xtc__work_run()
     * returns XTC_OK, the pool then calls this, on any thread, to free the work once it is done
     * with it.
     */
    void (*discard)(void *arg);
    /*
     * NULL, or the file request that this work takes over from the ring. That request has already
     * fired the aio__submit probe, so the pool fires none of its own, and the caller's wait is
     * described as a file operation.
     */
    const void *aio;
    bool needs_room; /* if the queue is full, fail instead of waiting for room */
    bool must_run;   /* a kill does not withdraw it */
    int result;
    int state;                 /* protected by the pool's mutex */
    struct xtc__waiter waiter; /* the caller of xtc__work_run() initialises it */
};

/*
 * Runs the work on the pool and waits for it. The caller must be able to wait. Returns XTC_OK once
 * the work has run, even if a kill came meanwhile. XTC_E_AGAIN (a timeout, or a full queue with
 * `needs_room`) and XTC_E_ABORTED come with no last error set. XTC_E_RESOURCE, when no thread can
 * be started, is set as the last error of `call`.
 */
int xtc__work_run(const char *call, struct xtc__work *work, int64_t deadline_ns);

/*
 * Runs the work with no deadline, and initialises the waiter itself. A fiber has the pool run it,
 * and a plain thread runs it directly. Every failure but XTC_E_ABORTED sets the last error of
 * `call`. This never acts on a kill.
 */
int xtc__work_call(const char *call, struct xtc__work *work);

/* Makes a simulation's pool, with the real pool's thread limit. Returns NULL for lack of memory. */
struct xtc__pool *xtc__pool_make(const struct xtc__seam *seam);

/* Waits for the remaining jobs and frees the pool. Call it from inside the pool's simulation. */
void xtc__pool_free(struct xtc__pool *pool);

#endif
