/*
 * What a loop does, on its detours, for someone who is looking: recording turns and wakes, and
 * timing one wake at a time.
 *
 * The watcher asks for that with XTC__DETOUR_WAKE_WANTED. Some wakes are let pass, or the first of
 * each burst would be chosen, which waits least. The waker that then trades the bit for
 * XTC__DETOUR_TURN_AWAITED notes its task before it queues it. Whoever takes that task from the
 * queue counts the delay and clears the bit, which until then makes it the histogram's only writer.
 */
#ifndef XTC_SCHED_OBSERVE_H
#define XTC_SCHED_OBSERVE_H

#include "xtc/sched/journal.h"

XTC_BEGIN_DECLS

/* The waker, which owns `task` and is about to queue it on `target`. */
void xtc__observe_wake(struct xtc_loop *target, const struct xtc__task *task);

/* The turn of `done` is over, and that of `next` begins. Either may be NULL. */
void xtc__observe_switch(struct xtc_loop *loop, const struct xtc__task *done,
                         enum xtc__verdict verdict, const struct xtc__task *next);

/* `task` has been taken from a queue of `loop`, by it or by a thief. */
void xtc__observe_taken(struct xtc_loop *loop, const struct xtc__task *task);

void xtc__observe_spawn(const struct xtc__task *task);

/* Under the registry's lock, for a loop that starts a new use. */
void xtc__observe_reset(struct xtc_loop *loop);

/* The loop's own thread, as it becomes busy or idle. Repeats do nothing. */
XTC_INLINE void xtc__observe_busy(struct xtc_loop *loop, int64_t now_ns) {
    uint64_t word = XTC_PEEK(&loop->observed.busy_word);

    XTC_POKE(&loop->batch_ns, now_ns);
    if ((word & 1) == 0) {
        XTC_POKE(&loop->observed.busy_word, word - 2 * (uint64_t)now_ns + 1);
    }
}

XTC_INLINE void xtc__observe_idle(struct xtc_loop *loop, int64_t now_ns) {
    uint64_t word = XTC_PEEK(&loop->observed.busy_word);

    if ((word & 1) != 0) {
        XTC_POKE(&loop->observed.busy_word, word - 1 + 2 * (uint64_t)now_ns);
    }
}

XTC_END_DECLS

#endif
