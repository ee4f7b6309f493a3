/*
 * What a loop does, on its detours, for someone who is looking: recording turns and wakes, and
 * timing one wake at a time.
 *
 * The watcher asks for that with XTC__SLOW_WAKE_WANTED. Some wakes are let pass, or the first of
 * each burst would be chosen, which waits least. The waker that then trades the bit for
 * XTC__SLOW_TURN_AWAITED notes its task before it queues it. Whoever takes that task from the
 * queue counts the delay and clears the bit, which until then makes it the histogram's only writer.
 */
#ifndef XTC_SCHED_RECORD_OBSERVE_H
#define XTC_SCHED_RECORD_OBSERVE_H

#include "xtc/sched/record/recorder.h"

XTC_BEGIN_DECLS

/* This package's part of a loop. */
struct xtc__loop_record {
    struct xtc__observer observer;
    struct xtc__event_buffer *events; /* made at the first event, and kept through every reuse */

    /* These are atomic. */
    int thread_id; /* the kernel's, while a real thread is running the loop; else 0 */
    uint64_t n_steals;
    /*
     * Twice the loop's busy time. While it is busy, twice the clock at the start of that period is
     * subtracted, and the low bit is set. So one load tells a reader all that it needs.
     */
    uint64_t busy_word;
    int64_t delay_sum_ns;
    uint64_t delay_counts[XTC_DELAY_BUCKETS];
    uint32_t wakes_to_skip;
    uint64_t woken_id; /* the task whose delay is being timed, or 0 */
    int64_t woken_ns;  /* not atomic: written before `woken_id`, by the same thread */

    /* These belong to the watcher (inspect/watcher.c), under the registry's lock. */
    uint64_t seen_id, seen_turn; /* the task and the turn that it last found */
    int64_t seen_ns;             /* for how long it has been finding them */
    uint64_t recent_turns;       /* the turns of about the last second, times 1,024 */
};

static inline struct xtc__loop_record *xtc__record_of(const struct xtc_loop *loop) {
    return (struct xtc__loop_record *)loop->observer;
}

/* Makes a zeroed record the loop's, for good. */
void xtc__observe_attach(struct xtc_loop *loop, struct xtc__loop_record *record);

/* The calling thread starts or stops running the loop. */
void xtc__observe_thread(struct xtc_loop *loop, bool is_running);

/* `task` has been taken from a queue of `loop`, by it or by a thief. */
void xtc__observe_taken(struct xtc_loop *loop, const struct xtc__task *task);

/* Under the registry's lock, for a loop that starts a new use. */
void xtc__observe_reset(struct xtc_loop *loop);

/* The loop's own thread, as it becomes busy or idle. Repeats do nothing. */
static inline void xtc__observe_busy(struct xtc_loop *loop, int64_t now_ns) {
    uint64_t word = XTC_PEEK(&xtc__record_of(loop)->busy_word);

    if ((word & 1) == 0) {
        XTC_POKE(&xtc__record_of(loop)->busy_word, word - 2 * (uint64_t)now_ns + 1);
    }
}

static inline void xtc__observe_idle(struct xtc_loop *loop, int64_t now_ns) {
    uint64_t word = XTC_PEEK(&xtc__record_of(loop)->busy_word);

    if ((word & 1) != 0) {
        XTC_POKE(&xtc__record_of(loop)->busy_word, word - 1 + 2 * (uint64_t)now_ns);
    }
}

XTC_END_DECLS

#endif
