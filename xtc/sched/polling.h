/*
 * A loop's poller. It is opened when first needed and closed when the run ends, because io_uring
 * ties its requests to a thread and the next run may have another. Closing gives every request
 * back, to be made again.
 *
 * All of this is for the loop's own thread, unless it says otherwise.
 */
#ifndef XTC_SCHED_POLLING_H
#define XTC_SCHED_POLLING_H

#include "xtc/sched/loop.h"

XTC_BEGIN_DECLS

/* A busy loop looks for I/O this often. */
enum { XTC__POLL_INTERVAL_NS = 50000 };

/* Reads XTC_IO_BACKEND for a new executor's loops, and fails as `call` if that cannot be had. */
int xtc__polling_reset(const char *call, struct xtc_exec *exec);

int xtc__polling_open_slowly(const char *call, struct xtc_loop *loop);

XTC_INLINE int xtc__polling_open(const char *call, struct xtc_loop *loop) {
    return XTC_LIKELY(loop->polling.poller != NULL) ? XTC_OK : xtc__polling_open_slowly(call, loop);
}

/* Any thread. Settles the loop's backend, by a trial if it has had no poller yet. */
int xtc__polling_choose(const char *call, struct xtc_loop *loop);

void xtc__polling_close(struct xtc_loop *loop);

XTC_INLINE bool xtc__polling_is_pending(const struct xtc_loop *loop) {
    return loop->polling.poller != NULL && loop->polling.poller->n_pending != 0;
}

/* Waits, and returns how many requests have finished. Nothing may run before the next call. */
int xtc__polling_wait(struct xtc_loop *loop, int64_t timeout_ns);

/* Hands those to their owners. */
void xtc__polling_deliver(struct xtc_loop *loop, int64_t now_ns);

/* Both, with no waiting. */
void xtc__polling_look(struct xtc_loop *loop, int64_t now_ns);

XTC_INLINE void xtc__polling_look_if_due(struct xtc_loop *loop, int64_t now_ns) {
    if (xtc__polling_is_pending(loop) &&
        (now_ns >= loop->polling.next_look_ns || loop->polling.poller->has_file_queue)) {
        xtc__polling_look(loop, now_ns);
    }
}

/* Any thread that has taken XTC__SLEEP_ON_POLLER out of the loop's `sleeping`. */
void xtc__polling_ring(struct xtc_loop *loop);

XTC_END_DECLS

#endif
