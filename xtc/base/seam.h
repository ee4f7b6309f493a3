/*
 * The seam: every slow or unrepeatable thing that the scheduler asks of the world. Each loop has a
 * table, so a simulator can run the shipped scheduler on virtual time by giving it another.
 */
#ifndef XTC_BASE_SEAM_H
#define XTC_BASE_SEAM_H

#include "xtc/base/thread.h"

XTC_BEGIN_DECLS

/* A deadline that never comes. */
#define XTC_NEVER INT64_MAX

struct xtc__seam {
    int64_t (*clock_mono)(void);
    int64_t (*clock_real)(void);
    /* As in platforms/futex.h. An idle loop and a waiting thread both block here. */
    void (*futex_wait)(uint32_t *word, uint32_t expected, int64_t deadline_ns);
    void (*futex_wake)(uint32_t *word);
    /* One turn of a busy wait; `turn` counts from 0, and long waits give up the CPU. */
    void (*relax)(unsigned turn);
    /* The next number from a generator whose state the caller keeps. */
    uint32_t (*random)(uint64_t *state);
    /* Sockets and files (platforms/poller.h, platforms/syscalls.h). NULL: the system's own. */
    const struct xtc__poller_ops *poller;
    const struct xtc__syscalls *syscalls;
};

extern XTC_HIDDEN const struct xtc__seam xtc__real_seam;

/* The seam of the caller's loop. */
XTC_INLINE const struct xtc__seam *xtc__this_seam(void) {
    const struct xtc__seam *seam = XTC_THREAD(seam);
    return seam != NULL ? seam : &xtc__real_seam;
}

/* `now_ns + delay_ns`, saturating. A delay below 0 never ends. */
XTC_INLINE int64_t xtc__deadline(int64_t now_ns, int64_t delay_ns) {
    return delay_ns < 0 || delay_ns > XTC_NEVER - now_ns ? XTC_NEVER : now_ns + delay_ns;
}

XTC_END_DECLS

#endif
