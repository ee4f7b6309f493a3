/*
 * A loop's poller. It is opened when first needed and closed when the run ends, because io_uring
 * ties its requests to a thread, and the next run may be on another. Closing completes every
 * request as unanswered, so that its waiter submits it again.
 *
 * The first request of a migratable task makes the poller *shared*, and from then on a lock
 * protects it. That is because the task may resume on another loop and withdraw its request from
 * there, and because a peer may check for I/O on behalf of a loop that is held (exec/rescue.h).
 *
 * A loop keeps the lock while it sleeps in its poller. So another thread that needs the lock (a
 * *visitor*) counts itself in `n_visitors` and then wakes the loop, while the loop sets `sleeping`
 * and then waits for that count to be 0. This is the sleep handshake of peers.h.
 *
 * Only the loop's own thread may call a function here, unless its comment says otherwise.
 */
#ifndef XTC_SCHED_POLLING_H
#define XTC_SCHED_POLLING_H

#include "xtc/sched/loop.h"
#include "xtc/sched/task.h"

XTC_BEGIN_DECLS

/* A busy loop checks for I/O this often. */
enum { XTC__POLL_INTERVAL_NS = 50000 };

/*
 * Bits of xtc__polling.activity. They mirror the poller's state, so that it can be read without the
 * lock.
 */
enum { XTC__POLLING_PENDING = 1, XTC__POLLING_FILE_QUEUE = 2, XTC__POLLING_WRITES = 4 };

/*
 * Resets the polling state of a new executor's loops, and reads XTC_IO_BACKEND. It fails, as an
 * error of `call`, if that names a backend that is unknown or cannot be opened.
 */
int xtc__polling_reset(const char *call, struct xtc_exec *exec);

int xtc__polling_open_slowly(const char *call, struct xtc_loop *loop);

/*
 * Makes sure that the loop has a poller, and that it is shared if the running task is migratable.
 */
static inline int xtc__polling_open(const char *call, struct xtc_loop *loop) {
    bool suits = loop->polling.is_shared || !xtc__current()->migratable;

    return XTC_LIKELY(loop->polling.poller != NULL && suits) ? XTC_OK
                                                             : xtc__polling_open_slowly(call, loop);
}

/*
 * Locks the poller if it is shared. Call it before any use of the poller, except to read fields
 * that never change.
 */
static inline void xtc__polling_lock(struct xtc_loop *loop) {
    if (loop->polling.is_shared) {
        xtc__mutex_lock(&loop->polling.lock, loop->seam);
    }
}

/* Locks a shared poller from a thread other than the loop's, waking the loop if need be. */
void xtc__polling_lock_from_other_thread(struct xtc_loop *loop);

/* Updates `activity` and unlocks the poller, whichever thread locked it. */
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

/*
 * Decides which backend the loop uses. If it has had no poller yet, this opens and closes one as a
 * trial. Any thread may call it.
 */
int xtc__polling_choose(const char *call, struct xtc_loop *loop);

void xtc__polling_close(struct xtc_loop *loop);

static inline bool xtc__polling_has(const struct xtc_loop *loop, uint8_t activity) {
    return (XTC_PEEK(&loop->polling.activity) & activity) != 0;
}

static inline bool xtc__polling_is_pending(const struct xtc_loop *loop) {
    return xtc__polling_has(loop, XTC__POLLING_PENDING);
}

/*
 * Locks the poller, waits for I/O, and returns how many requests have completed. The poller stays
 * locked, so the caller must call xtc__polling_deliver() before it runs any task.
 */
int xtc__polling_wait(struct xtc_loop *loop, int64_t timeout_ns);

/* Hands the completed requests to their waiters, and unlocks the poller. */
void xtc__polling_deliver(struct xtc_loop *loop, int64_t now_ns);

/* Delivers whatever I/O is ready, without waiting. */
void xtc__polling_check(struct xtc_loop *loop, int64_t now_ns);

static inline void xtc__polling_check_if_due(struct xtc_loop *loop, int64_t now_ns) {
    if (xtc__polling_is_pending(loop) && (now_ns >= loop->polling.next_check_ns ||
                                          xtc__polling_has(loop, XTC__POLLING_FILE_QUEUE))) {
        xtc__polling_check(loop, now_ns);
    }
}

/*
 * Delivers the ready I/O of `loop` while that is held. Another loop of the executor calls this. It
 * does nothing if the poller is not shared, or is in use.
 */
void xtc__polling_visit(struct xtc_loop *loop);

/*
 * Wakes a loop that sleeps in its poller. It is for whichever thread changed the loop's `sleeping`
 * from XTC__SLEEP_ON_POLLER to XTC__AWAKE.
 */
void xtc__polling_wake(struct xtc_loop *loop);

XTC_END_DECLS

#endif
