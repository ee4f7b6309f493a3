/*
 * A loop's poller. It is opened when first needed and closed when the run ends, because io_uring
 * ties its requests to a thread and the next run may have another. Closing gives every request
 * back, to be made again.
 *
 * The first request of a migratable task makes the poller *shared*, and from then on it has a lock.
 * That task may resume on another loop and withdraw its request from there, and a peer may look
 * for I/O on behalf of a loop that is held (rescue.h). A loop keeps the lock while it sleeps in its
 * poller. So a thread that needs the lock counts itself in `n_visitors` and rings the loop, and the
 * loop sets `sleeping` and then waits for that count to be 0: the sleep handshake of idle.c.
 *
 * All of this is for the loop's own thread, unless it says otherwise.
 */
#ifndef XTC_SCHED_POLLING_H
#define XTC_SCHED_POLLING_H

#include "xtc/sched/loop.h"
#include "xtc/sched/task.h"

XTC_BEGIN_DECLS

/* A busy loop looks for I/O this often. */
enum { XTC__POLL_INTERVAL_NS = 50000 };

/* Bits of xtc__polling.activity, so that the loop can ask without the lock. */
enum { XTC__POLLING_PENDING = 1, XTC__POLLING_FILE_QUEUE = 2, XTC__POLLING_WRITES = 4 };

/* Reads XTC_IO_BACKEND for a new executor's loops, and fails as `call` if that cannot be had. */
int xtc__polling_reset(const char *call, struct xtc_exec *exec);

int xtc__polling_open_slowly(const char *call, struct xtc_loop *loop);

/* Sees that the loop has a poller that suits the running task. */
static inline int xtc__polling_open(const char *call, struct xtc_loop *loop) {
    bool suits = loop->polling.is_shared || !xtc__current()->migratable;

    return XTC_LIKELY(loop->polling.poller != NULL && suits) ? XTC_OK
                                                             : xtc__polling_open_slowly(call, loop);
}

/* Comes before any use of the poller, but for reading what never changes. */
static inline void xtc__polling_lock(struct xtc_loop *loop) {
    if (loop->polling.is_shared) {
        xtc__mutex_lock(&loop->polling.lock, loop->seam);
    }
}

/* The same for another thread, if the poller is shared. */
void xtc__polling_lock_from_other_thread(struct xtc_loop *loop);

/* After either. */
static inline void xtc__polling_unlock(struct xtc_loop *loop) {
    const struct xtc__poller *poller = loop->polling.poller;
    int activity = 0;

    if (XTC_LIKELY(poller != NULL)) {
        activity = (poller->n_pending != 0 ? XTC__POLLING_PENDING : 0) |
                   (poller->has_file_queue ? XTC__POLLING_FILE_QUEUE : 0) |
                   (poller->n_writes != 0 ? XTC__POLLING_WRITES : 0);
    }
    XTC_POKE(&loop->polling.activity, (uint8_t)activity);
    if (loop->polling.is_shared) {
        xtc__mutex_unlock(&loop->polling.lock, loop->seam);
    }
}

/* Any thread. Settles the loop's backend, by a trial if it has had no poller yet. */
int xtc__polling_choose(const char *call, struct xtc_loop *loop);

void xtc__polling_close(struct xtc_loop *loop);

static inline bool xtc__polling_has(const struct xtc_loop *loop, uint8_t activity) {
    return (XTC_PEEK(&loop->polling.activity) & activity) != 0;
}

static inline bool xtc__polling_is_pending(const struct xtc_loop *loop) {
    return xtc__polling_has(loop, XTC__POLLING_PENDING);
}

/* Locks, waits, and returns how many requests have finished. Nothing may run before the next call.
 */
int xtc__polling_wait(struct xtc_loop *loop, int64_t timeout_ns);

/* Hands those to their owners, and unlocks. */
void xtc__polling_deliver(struct xtc_loop *loop, int64_t now_ns);

/* Both, with no waiting. */
void xtc__polling_look(struct xtc_loop *loop, int64_t now_ns);

static inline void xtc__polling_look_if_due(struct xtc_loop *loop, int64_t now_ns) {
    if (xtc__polling_is_pending(loop) &&
        (now_ns >= loop->polling.next_look_ns || xtc__polling_has(loop, XTC__POLLING_FILE_QUEUE))) {
        xtc__polling_look(loop, now_ns);
    }
}

/* Another loop of the executor: the same for a shared poller, unless it is in use. */
void xtc__polling_visit(struct xtc_loop *loop);

/* Any thread that has taken XTC__SLEEP_ON_POLLER out of the loop's `sleeping`. */
void xtc__polling_wake(struct xtc_loop *loop);

XTC_END_DECLS

#endif
