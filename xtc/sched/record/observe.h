/*
 * What a loop does on its slow paths for an observer: it records turns and wakes, and measures the
 * delay from a wake to the task's turn, for one wake at a time.
 *
 * The watcher asks for a measurement by setting XTC__SLOW_WAKE_WANTED. A few wakes are skipped
 * first. Otherwise the first wake of each burst would always be chosen, and that one waits least. A
 * waker then swaps the bit for XTC__SLOW_TURN_AWAITED, and notes its task before it queues it.
 * Whoever takes that task from the queue adds the delay to the histogram, and clears the bit. No
 * other measurement can start until then, so the histogram has one writer at a time.
 */
#ifndef XTC_SCHED_RECORD_OBSERVE_H
#define XTC_SCHED_RECORD_OBSERVE_H

#include "xtc/sched/record/history.h"
#include "xtc/sched/record/recorder.h"

/* A loop notes the end of each batch that has lasted this long. */
enum { XTC__LONG_BATCH_NS = 5000000 };

/* This package's part of a loop. */
struct xtc__loop_record {
    struct xtc__observer observer;
    struct xtc__event_buffer *events; /* made at the first event, and kept through every reuse */
    struct xtc__turn_log *turn_log;   /* likewise, at the first turn that is timed for spans */
    /* The thread's count of page faults when its turn began, and the batch in which it was read. */
    int64_t n_faults, faults_batch_ns;

    /* These are atomic. */
    int thread_id; /* the kernel's id of the real thread that is running the loop; else 0 */
    uint64_t n_steals;
    /*
     * The loop's busy time, packed so that a reader needs only one load. While the loop is idle, it
     * is twice the total. While the loop is busy, twice the time at which that period began has
     * been subtracted, and the low bit is set.
     */
    uint64_t busy_word;
    int64_t long_batch_end_ns;
    int64_t delay_sum_ns;
    uint64_t delay_counts[XTC_DELAY_BUCKETS];
    uint32_t wakes_to_skip;
    uint64_t woken_id; /* the task whose delay is being timed, or 0 */
    int64_t woken_ns;  /* not atomic: written before `woken_id`, by the same thread */

    /*
     * The remaining fields belong to the watcher (inspect/watcher.c), and the registry's lock
     * protects them.
     */
    uint64_t seen_id, seen_turn; /* the task and the turn that it last found */
    int64_t seen_ns;             /* for how long it has found that same task and turn */
    uint64_t recent_turns;       /* the turns of about the last second, times 1,024 */

    int64_t cpu_wait_ns; /* belongs to the history's tick: its last reading for this thread */
};

static inline struct xtc__loop_record *xtc__record_of(const struct xtc_loop *loop) {
    return (struct xtc__loop_record *)loop->observer;
}

/* Attaches a zeroed record to the loop. It stays attached through every reuse. */
void xtc__observe_attach(struct xtc_loop *loop, struct xtc__loop_record *record);

/* Notes that the calling thread starts or stops running the loop. */
void xtc__observe_thread(struct xtc_loop *loop, bool is_running);

/*
 * Finishes the measurement of a wake's delay, if it is that of `task`. It is called when the loop
 * itself or a thief has taken `task` from a queue of `loop`.
 */
void xtc__observe_taken(struct xtc_loop *loop, const struct xtc__task *task);

/* Resets the record of a loop that is new or being reused. The caller holds the registry's lock. */
void xtc__observe_reset(struct xtc_loop *loop);

static inline void xtc__observe_end_batch(struct xtc_loop *loop, int64_t now_ns) {
    if (XTC_UNLIKELY(now_ns - loop->batch_ns >= XTC__LONG_BATCH_NS)) {
        XTC_POKE(&xtc__record_of(loop)->long_batch_end_ns, now_ns);
    }
}

/* The loop's own thread calls this at the start of each batch. It sets `batch_ns`. */
static inline void xtc__observe_begin_batch(struct xtc_loop *loop, int64_t now_ns) {
    uint64_t word = XTC_PEEK(&xtc__record_of(loop)->busy_word);

    if ((word & 1) != 0) {
        xtc__observe_end_batch(loop, now_ns);
    }
    XTC_POKE(&loop->batch_ns, now_ns);
    if ((word & 1) == 0) {
        XTC_POKE(&xtc__record_of(loop)->busy_word, word - 2 * (uint64_t)now_ns + 1);
        __atomic_signal_fence(
            __ATOMIC_SEQ_CST); /* inspect/history/sampler.c relies on this order */
        if (XTC_UNLIKELY(XTC_PEEK(&xtc__history_sleeps) != 0) && xtc__history_wants()) {
            xtc__history->wake_sampler();
        }
    }
    if (xtc__loop_has_slow_path(loop, XTC__SLOW_SPANS) && xtc__history_wants()) {
        xtc__history->batch_begins(loop);
    }
}

/* The loop's own thread calls this when it becomes idle. A repeated call does nothing. */
static inline void xtc__observe_idle(struct xtc_loop *loop, int64_t now_ns) {
    uint64_t word = XTC_PEEK(&xtc__record_of(loop)->busy_word);

    if ((word & 1) != 0) {
        xtc__observe_end_batch(loop, now_ns);
        XTC_POKE(&xtc__record_of(loop)->busy_word, word - 1 + 2 * (uint64_t)now_ns);
    }
}

#endif
