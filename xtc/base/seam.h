/*
 * The seam: the one place where the runtime reaches the world outside it. It reads clocks, blocks,
 * starts threads and does I/O only through the table of functions that its loop points to. The
 * simulator gives its loops another table, and so runs the shipped code on virtual time.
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

/* The calls that only a simulator's seam has. The caller is inside the simulation, unless noted. */
struct xtc__sim_calls {
    void (*exec_made)(struct xtc_exec *exec);
    /*
     * Before and after a run or a finish, on a thread that may be outside until then. Errors are
     * those of `call`. If `leave` is given a `call`, it returns its verdict on the run.
     */
    int (*enter)(const char *call, struct xtc_exec *exec);
    int (*leave)(const char *call, struct xtc_exec *exec);
    /* Takes the place of each call of `pop`, which picks a loop's next task or gives NULL. */
    struct xtc__task *(*pick)(struct xtc_loop *loop, struct xtc__task *(*pop)(struct xtc_loop *));
    /* A slot has been allocated. `kind` is an enum xtc__slot_kind. */
    void (*slot_made)(int kind, void *slot);
    /* A timer callback or a job of the pool begins, on behalf of the timer or task in `slot`. */
    void (*begin_job)(const void *slot);
    /* A turn has computed for a while. True if a preemption tick came meanwhile. */
    bool (*computed)(struct xtc_loop *loop, bool may_switch);
    /* Whether one of the library's buggify sites acts this time. */
    bool (*buggify)(const char *site);
    /* On any thread: `what` has affected the simulation, though its seed does not decide that. */
    void (*nondeterminism)(const struct xtc__seam *seam, const char *what);
};

struct xtc__seam {
    int64_t (*clock_mono)(void);
    int64_t (*clock_real)(void);
    /* As in platforms/os/futex.h. An idle loop and a waiting thread both block here. */
    void (*futex_wait)(uint32_t *word, uint32_t expected, int64_t deadline_ns);
    void (*futex_wake)(uint32_t *word);
    /* One turn of a busy wait; `turn` counts from 0, and long waits give up the CPU. */
    void (*relax)(unsigned turn);
    /* The same in a wait for a spinlock, whose holder may be a real thread even in a simulation. */
    void (*await_lock)(unsigned turn);
    /* The next number from a generator whose state the caller keeps. */
    uint32_t (*random)(uint64_t *state);
    /* A number that is above 0, and above each that this seam has given before. */
    uint64_t (*next_serial)(void);
    /* Returns 0 or an errno. A thread that is `quiet` takes no signal but its own faults'. */
    int (*thread_start)(union xtc__thread_id *out, void *(*main)(void *arg), void *arg, bool quiet);
    void (*thread_join)(union xtc__thread_id thread);
    union xtc__thread_id (*thread_self)(void);
    /* Sockets and files (platforms/poller/poller.h, platforms/poller/syscalls.h). NULL: the
     * system's own. */
    const struct xtc__poller_ops *poller;
    const struct xtc__syscalls *syscalls;
    /* The rest is a simulator's, and else zero. */
    const struct xtc__sim_calls *sim;
    struct xtc__pool *pool;
    struct xtc__slot_range *slots;
    int64_t virtual_ns;
};

extern XTC_HIDDEN const struct xtc__seam xtc__real_seam;

/* The seam of the caller's loop. */
static inline const struct xtc__seam *xtc__this_seam(void) {
    const struct xtc__seam *seam = XTC_THREAD(seam);
    return seam != NULL ? seam : &xtc__real_seam;
}

/* NULL in the real world. */
static inline const struct xtc__sim_calls *xtc__this_sim(void) {
    const struct xtc__seam *seam = XTC_THREAD(seam);
    return seam != NULL ? seam->sim : NULL;
}

/* The determinism guard: call it before using what a seed cannot decide. */
void xtc__note_nondeterminism(const char *what);

/* The guard, when a thread touches what may be of another seam. False: leave that seam alone. */
bool xtc__seam_may_touch(const struct xtc__seam *theirs);

bool xtc__buggify_slowly(const char *site);

/* A buggify site of the library's own (<xtc_sim.h>). */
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

/* When a delay that starts at `now_ns` ends: never before `now_ns`, and at most at XTC_NEVER. */
static inline int64_t xtc__deadline(int64_t now_ns, int64_t delay_ns) {
    if (XTC_UNLIKELY(delay_ns < 0)) {
        return delay_ns == XTC_FOREVER ? XTC_NEVER : now_ns;
    }
    return delay_ns > XTC_NEVER - now_ns ? XTC_NEVER : now_ns + delay_ns;
}

XTC_END_DECLS

#endif
