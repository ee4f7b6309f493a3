/*
 * What the runtime tells the history, which //inspect/history keeps while the admin socket is open.
 * While that is off, each place costs one test. Nothing of a simulation is kept.
 */
#ifndef XTC_SCHED_RECORD_HISTORY_H
#define XTC_SCHED_RECORD_HISTORY_H

#include "xtc/sched/loop.h"
#include "xtc/sched/task.h"

/* A shorter wait for a lock, a channel or a pool is not worth the cost of counting it. */
enum { XTC__HISTORY_WAIT_MIN_NS = 20000 };

/* A lock, a semaphore, a channel or a pool. */
struct xtc__contended {
    xtc_waits_for_t kind;
    uintptr_t object;
    const char *name; /* or NULL */
};

/* Unless a comment says otherwise, the caller holds no lock. */
struct xtc__history_calls {
    /* A process is about to start; has closed its mailbox; or is ending abnormally. */
    void (*spawned)(struct xtc__task *task);
    void (*ended)(struct xtc__task *task);
    void (*crashed)(struct xtc__task *task);
    /* The calling supervisor restarts its child `pid`, or gives up. */
    void (*restarted)(const char *name, xtc_pid_t pid, int reason, bool gives_up);
    /* The caller has waited for something, or has held it while others waited. */
    void (*waited)(struct xtc__contended what, int64_t ns);
    void (*held)(struct xtc__contended what, int64_t ns);
    /* The calling fiber was to wait for a descriptor, and found it readable at once. */
    void (*found_readable)(const char *call, int fd);
    /* A loop has become busy while xtc__history_sleeps was set. */
    void (*wake_sampler)(void);
    /* These three are called while the loop has XTC__SLOW_SPANS; `switched` also for
     * XTC__SLOW_FAULTS. */
    void (*batch_begins)(struct xtc_loop *loop);
    void (*switched)(struct xtc_loop *loop, const struct xtc__task *done,
                     const struct xtc__task *next);
    void (*woken)(const struct xtc__task *task); /* the caller may hold any lock */
};

/* Set before the history is first turned on, and never changed. */
extern XTC_HIDDEN const struct xtc__history_calls *xtc__history;

/* These are atomic. */
extern XTC_HIDDEN bool xtc__history_is_on;
extern XTC_HIDDEN uint32_t xtc__history_sleeps;    /* the sampler has found every loop idle */
extern XTC_HIDDEN uint8_t xtc__history_slow_paths; /* those that it has set on every real loop */

/* Whether to tell the history of what the caller does. */
static inline bool xtc__history_wants(void) {
    return XTC_UNLIKELY(__atomic_load_n(&xtc__history_is_on, __ATOMIC_ACQUIRE)) &&
           xtc__this_sim() == NULL;
}

/* The time, or 0 if the history does not want it. */
static inline int64_t xtc__history_clock(void) {
    return xtc__history_wants() ? xtc__real_seam.clock_mono() : 0;
}

/* Sets or clears XTC__SLOW_SPANS or XTC__SLOW_FAULTS on every real loop, present and future. */
void xtc__history_set_slow_path(uint8_t bit, bool is_set);

#endif
