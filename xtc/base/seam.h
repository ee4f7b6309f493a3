/*
 * The seam: every slow or unrepeatable thing that the scheduler asks of the world. Each loop has a
 * table, so a simulator can run the shipped scheduler on virtual time by giving it another.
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

/* What the runtime tells a simulator, and asks of it. The caller is inside it, unless noted. */
struct xtc__sim_calls {
    /* From any thread, before and after a run or a finish. The first may fail, as `call`. */
    int (*enter)(const char *call, struct xtc_exec *exec);
    void (*leave)(struct xtc_exec *exec);
    /* The result of a run that has ended with no error of its own. */
    int (*verdict)(const char *call, struct xtc_exec *exec);
    void (*exec_made)(struct xtc_exec *exec);
    void (*exec_finished)(struct xtc_exec *exec); /* in place of `leave` */
    void (*task_made)(void *slot);
    void (*timer_made)(void *slot);
    void (*timer_fires)(void *slot);
    /* A number above any that the real world has had, and above the last. */
    uint64_t (*next_serial)(void);
    /* Around each choice of a loop's next task, which may be NULL. */
    void (*before_pick)(struct xtc_loop *loop);
    void (*picked)(struct xtc_loop *loop, struct xtc__task *task);
    /* Other threads may run, though the caller may hold a spinlock. Only a test build calls it. */
    void (*switch_point)(void);
    /* A job of the pool takes its time. `caller` is NULL for a thread, and may have ended. */
    void (*job_begins)(const struct xtc__task *caller);
    /* A turn has computed for a while. True if a tick came meanwhile. */
    bool (*computed)(struct xtc_loop *loop, bool may_switch);
    /* Whether one of the library's buggify sites acts this time. */
    bool (*misbehaves)(const char *site);
    /* From any thread. */
    void (*trip)(const struct xtc__seam *seam, const char *what);
    bool (*is_entered)(const struct xtc__seam *seam);
};

struct xtc__seam {
    int64_t (*clock_mono)(void);
    int64_t (*clock_real)(void);
    /* As in platforms/futex.h. An idle loop and a waiting thread both block here. */
    void (*futex_wait)(uint32_t *word, uint32_t expected, int64_t deadline_ns);
    void (*futex_wake)(uint32_t *word);
    /* One turn of a busy wait; `turn` counts from 0, and long waits give up the CPU. */
    void (*relax)(unsigned turn);
    /* The same in a wait for a spinlock, whose holder may be a real thread even in a simulation. */
    void (*await_lock)(unsigned turn);
    /* The next number from a generator whose state the caller keeps. */
    uint32_t (*random)(uint64_t *state);
    /* Returns 0 or an errno. A thread that is `quiet` takes no signal but its own faults'. */
    int (*thread_start)(union xtc__thread_id *out, void *(*main)(void *arg), void *arg, bool quiet);
    void (*thread_join)(union xtc__thread_id thread);
    union xtc__thread_id (*thread_self)(void);
    /* Sockets and files (platforms/poller.h, platforms/syscalls.h). NULL: the system's own. */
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
XTC_INLINE const struct xtc__seam *xtc__this_seam(void) {
    const struct xtc__seam *seam = XTC_THREAD(seam);
    return seam != NULL ? seam : &xtc__real_seam;
}

/* NULL in the real world. */
XTC_INLINE const struct xtc__sim_calls *xtc__this_sim(void) {
    const struct xtc__seam *seam = XTC_THREAD(seam);
    return seam != NULL ? seam->sim : NULL;
}

/* The determinism guard: call it before using what a seed cannot decide. */
void xtc__guard_real(const char *what);

/* The guard, when a thread touches what may be of another seam. False: leave that seam alone. */
bool xtc__seam_crossed(const struct xtc__seam *theirs);

bool xtc__misbehaves_slowly(const char *site);

/* A buggify site of the library's own (<xtc_sim.h>). */
XTC_INLINE bool xtc__misbehaves(const char *site) {
    return XTC_SIM_ANY_OPEN() && xtc__misbehaves_slowly(site);
}

XTC_INLINE int64_t xtc__earlier(int64_t a_ns, int64_t b_ns) {
    return a_ns < b_ns ? a_ns : b_ns;
}

/* Whether a timeout or a delay leaves no time to wait: it is 0 or less, and not XTC_FOREVER. */
XTC_INLINE bool xtc__has_expired(int64_t timeout_ns) {
    return timeout_ns <= 0 && timeout_ns != XTC_FOREVER;
}

/* When a delay that starts at `now_ns` ends: never before `now_ns`, and at most at XTC_NEVER. */
XTC_INLINE int64_t xtc__deadline(int64_t now_ns, int64_t delay_ns) {
    if (XTC_UNLIKELY(delay_ns < 0)) {
        return delay_ns == XTC_FOREVER ? XTC_NEVER : now_ns;
    }
    return delay_ns > XTC_NEVER - now_ns ? XTC_NEVER : now_ns + delay_ns;
}

XTC_END_DECLS

#endif
