/*
 * Rescuing the waits of migratable tasks from a loop that is held by a long turn.
 *
 * Such a task sleeps on its loop's shared wheel, or has a request in its loop's shared poller. A
 * loop that is awake and may have such waits is *exposed*. While any loop is, up to two sleeping
 * loops *stand by*: they wake every 2 ms, and fire the due timers and deliver the ready I/O of each
 * exposed loop whose batch has lasted too long. The tasks that this wakes are then stolen as usual.
 *
 * A loop's `rescuable_until_ns` is XTC_NEVER while it is exposed. As it falls asleep, it sets that
 * a little into the future. So under a light load the sleepers stay on duty between requests, and
 * no request pays for waking one. When all is quiet, nobody stands by.
 *
 * An exposure and a sleeper find each other by the handshake of idle.c. One side sets
 * `rescuable_until_ns`, and rings a sleeper if `n_standing_by` is 0. The other sets `sleeping`, or
 * lowers that count, and then looks at every loop's `rescuable_until_ns`.
 */
#ifndef XTC_SCHED_EXEC_RESCUE_H
#define XTC_SCHED_EXEC_RESCUE_H

#include "xtc/sched/peers.h"

XTC_BEGIN_DECLS

enum { XTC__RESCUE_INTERVAL_NS = 2000000 };

/* All of these are for the loop's own thread. */

/* As it starts to run tasks after having had none. */
void xtc__rescue_begin_work(struct xtc_loop *loop);

/*
 * With `sleeping` set, just before it blocks. True if it is to stand by: it then sleeps for at most
 * XTC__RESCUE_INTERVAL_NS, and stands down.
 */
bool xtc__rescue_begin_sleep(struct xtc_loop *loop, int64_t now_ns);
void xtc__rescue_stand_down(struct xtc_loop *loop);

/* While it is idle: serves the peers that are held, unless it has only just done so. */
void xtc__rescue_look(struct xtc_loop *loop, int64_t now_ns);

XTC_END_DECLS

#endif
