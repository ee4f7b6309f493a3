/*
 * Rescue: serving the waits of migratable tasks while their loop is held by one long turn.
 *
 * Such a task has a timer on its loop's shared wheel, or a request in its loop's shared poller. A
 * loop that is awake and may have such waits is *rescuable*. While any loop is, up to two sleeping
 * loops *stand by*: they wake every 2 ms, and fire the due timers and deliver the ready I/O of each
 * rescuable loop whose batch has lasted too long. The tasks that this wakes are then stolen as
 * usual.
 *
 * A loop's `rescuable_until_ns` is XTC_NEVER while it is rescuable. When the loop falls asleep, it
 * sets that field to a time a little in the future. So under a light load its peers keep standing
 * by between requests, and no request pays for waking one. When all is quiet, nobody stands by.
 *
 * A loop that becomes rescuable and a loop that falls asleep find each other by a handshake like
 * that of xtc/sched/peers.h. The first sets `rescuable_until_ns`, and then wakes a peer if
 * `n_standing_by` is 0. The second sets `sleeping` or lowers that count, and then reads every
 * loop's `rescuable_until_ns`.
 */
#ifndef XTC_SCHED_EXEC_RESCUE_H
#define XTC_SCHED_EXEC_RESCUE_H

#include "xtc/sched/peers.h"

enum { XTC__RESCUE_INTERVAL_NS = 2000000 };

/* Only the thread of `loop` may call these functions. */

/*
 * Is called when the loop starts to run tasks after having had none. It marks the loop as rescuable
 * if need be, and wakes a peer if one should stand by and none does.
 */
void xtc__rescue_begin_work(struct xtc_loop *loop);

/*
 * Is called just before the loop blocks, with `sleeping` already set. Returns true if the loop is
 * to stand by. It must then sleep for at most XTC__RESCUE_INTERVAL_NS, and afterwards call
 * xtc__rescue_stand_down().
 */
bool xtc__rescue_begin_sleep(struct xtc_loop *loop, int64_t now_ns);
void xtc__rescue_stand_down(struct xtc_loop *loop);

/* Has an idle loop serve the timers and I/O of its held peers, unless it has only just done so. */
void xtc__rescue_held_peers(struct xtc_loop *loop, int64_t now_ns);

#endif
