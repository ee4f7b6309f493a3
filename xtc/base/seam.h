/*
 * The seam: the table of functions through which the runtime reads clocks, blocks, starts threads
 * and does I/O. Each loop points to one, and the runtime does these things in no other way. The
 * simulator gives its loops a different table, and so runs the production code on virtual time.
 */
#ifndef XTC_BASE_SEAM_H
#define XTC_BASE_SEAM_H

#include <xtc_sim.h>

#include "xtc/base/thread.h"

XTC_BEGIN_DECLS

/* A deadline that never comes. */
#define XTC_NEVER INT64_MAX

struct xtc__seam;
struct xtc_exec;

/*
 * The hooks that only a simulation's seam has. They are called from a thread of that simulation,
 * except where a comment says otherwise.
 */
struct xtc__sim_calls {
    /* Called when an executor has been created. */
    void (*exec_made)(struct xtc_exec *exec);
    /*
     * Called before and after an executor is run or finished. The thread may be outside the
     * simulation until `enter`. An error is recorded as the last error of `call`. If `call` is not
     * NULL, `leave` returns XTC_OK or the error that the simulation found during the run.
     */
    int (*enter)(const char *call, struct xtc_exec *exec);
    int (*leave)(const char *call, struct xtc_exec *exec);
    /* The scheduler calls this instead of `pop`, which returns a loop's next task or NULL. */
    struct xtc__task *(*pick)(struct xtc_loop *loop, struct xtc__task *(*pop)(struct xtc_loop *));
    /* Called when a slot has been allocated. `kind` is an enum xtc__slot_kind. */
    void (*slot_made)(int kind, void *slot);
    /*
     * Called when a timer callback or a job of the blocking pool begins. `slot` is the timer, or
     * the task that the job is for.
     */
    void (*begin_job)(const void *slot);
    /*
     * Called at a preemption check, to account for the time that the task has spent computing.
     * Returns true if a simulated tick occurred in that time.
     */
    bool (*computed)(struct xtc_loop *loop, bool may_switch);
    /* Whether the library's buggify site of this name should inject its fault this time. */
    bool (*buggify)(const char *site);
    /*
     * Reports that `what`, which the seed does not decide, has affected the simulation. Any thread
     * may call it.
     */
    void (*nondeterminism)(const struct xtc__seam *seam, const char *what);
};

struct xtc__seam {
    int64_t (*clock_mono)(void);
    int64_t (*clock_real)(void);
    /* These behave as in platforms/os/futex.h. Idle loops and waiting threads both block here. */
    void (*futex_wait)(uint32_t *word, uint32_t expected, int64_t deadline_ns);
    void (*futex_wake)(uint32_t *word);
    /*
     * Pauses for one iteration of a busy wait. `turn` counts the iterations from 0, so that a long
     * wait can give up the CPU.
     */
    void (*relax)(unsigned turn);
    /*
     * Like `relax`, but in a wait for a spinlock. It is separate because a spinlock's holder may be
     * a real thread even when the waiter is simulated.
     */
    void (*await_lock)(unsigned turn);
    /* Returns the next number of a random generator whose state the caller keeps. */
    uint32_t (*random)(uint64_t *state);
    /* Returns a number greater than 0, and greater than any that this seam has returned before. */
    uint64_t (*next_serial)(void);
    /*
     * Starts a thread, and returns 0 or an errno. A `quiet` thread blocks every signal except those
     * that its own faults raise.
     */
    int (*thread_start)(union xtc__thread_id *out, void *(*main)(void *arg), void *arg, bool quiet);
    void (*thread_join)(union xtc__thread_id thread);
    union xtc__thread_id (*thread_self)(void);
    /*
     * The poller (platforms/poller/poller.h) and the system calls for sockets and files
     * (platforms/poller/syscalls.h). NULL means the system's own.
     */
    const struct xtc__poller_ops *poller;
    const struct xtc__syscalls *syscalls;
    /* The remaining fields are set only in a simulation's seam, and are zero in the real one. */
    const struct xtc__sim_calls *sim;
    struct xtc__pool *pool;
    struct xtc__slot_range *slots;
    int64_t virtual_ns;
};

extern XTC_HIDDEN const struct xtc__seam xtc__real_seam;

/* Returns the seam of the caller's loop or simulation, or else the real seam. */
static inline const struct xtc__seam *xtc__this_seam(void) {
    const struct xtc__seam *seam = XTC_THREAD(seam);
    return seam != NULL ? seam : &xtc__real_seam;
}

/* Returns the hooks of the caller's simulation, or NULL if the caller is not in one. */
static inline const struct xtc__sim_calls *xtc__this_sim(void) {
    const struct xtc__seam *seam = XTC_THREAD(seam);
    return seam != NULL ? seam->sim : NULL;
}

/*
 * The determinism check. Call it before using anything that a simulation's seed cannot decide. It
 * tells the caller's simulation, and does nothing outside one.
 */
void xtc__note_nondeterminism(const char *what);

/*
 * The determinism check for a thread that is about to wake or send to something that uses the seam
 * `theirs`. If that is not the caller's seam, the simulation concerned is told. Returns false if
 * `theirs` belongs to a simulation that the caller is not in: the caller must not call through it.
 */
bool xtc__seam_may_touch(const struct xtc__seam *theirs);

bool xtc__buggify_slowly(const char *site);

/*
 * A buggify site (see <xtc_sim.h>) inside the library. Returns true if the caller should inject its
 * fault now, which happens only in a simulation.
 */
static inline bool xtc__buggify(const char *site) {
    return XTC_SIM_ANY_OPEN() && xtc__buggify_slowly(site);
}

static inline int64_t xtc__earlier(int64_t a_ns, int64_t b_ns) {
    return a_ns < b_ns ? a_ns : b_ns;
}

/* Whether a timeout or a delay leaves no time to wait: it is 0 or less, and not XTC_FOREVER. */
static inline bool xtc__has_expired(int64_t timeout_ns) {
    return timeout_ns <= 0 && timeout_ns != XTC_FOREVER;
}

/*
 * Returns the time at which a delay that starts at `now_ns` ends. The result is never before
 * `now_ns`, and is XTC_NEVER for XTC_FOREVER or if the sum would overflow.
 */
static inline int64_t xtc__deadline(int64_t now_ns, int64_t delay_ns) {
    if (XTC_UNLIKELY(delay_ns < 0)) {
        return delay_ns == XTC_FOREVER ? XTC_NEVER : now_ns;
    }
    return delay_ns > XTC_NEVER - now_ns ? XTC_NEVER : now_ns + delay_ns;
}

XTC_END_DECLS

#endif
