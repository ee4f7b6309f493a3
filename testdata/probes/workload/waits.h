/* A kind of wait: how to make it necessary, how to do it, and how to let it end. */
#ifndef XTC_PROBES_CONFORMANCE_WAITS_H
#define XTC_PROBES_CONFORMANCE_WAITS_H

#include "testdata/probes/workload/stage.h"

enum { UNTIMED = 1, NEVER_GRANTED = 2 };

struct wait {
    const char *name;
    /* On the main thread. It makes `object` known, and for a lock `lock`. */
    void (*block)(xtc_loop_t *loop);
    /* In the waiter. It gives back any lock that it gets. */
    int (*wait)(int64_t timeout_ns);
    /* On the main thread, once, however the wait has ended or will. */
    void (*unblock)(xtc_pid_t waiter);
    int flags;
    /* The codes, as xtc_usdt(3) has them. `kind` is 0 if this is not a lock. */
    int reason, kind, mode;
};

/* The scenes of one kind of wait: one for each way in which it can end. */
void play_wait(const struct wait *wait);

void play_lock_waits(void);
void play_other_waits(void);

#endif
