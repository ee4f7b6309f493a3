/*
 * Snapshots of live processes and loops, from any thread.
 *
 * A walk first copies everything, while no process can be spawned or reaped, and then calls back
 * with no lock held: a callback may call anything, wait, or be killed. It returns 0 to go on and
 * anything else to stop. Run states are samples, and may change at once.
 */
#ifndef XTC_INSPECT_H
#define XTC_INSPECT_H

#include <xtc_proc.h>

#ifdef __cplusplus
extern "C" {
/* g++ -Wshadow objects to a function that is named as its struct is. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow"
#endif

enum xtc_proc_run_state {
    XTC_PROC_SCHEDULED = 0, /* ready, and waiting for its turn */
    XTC_PROC_RUNNING = 1,
    XTC_PROC_PARKED = 2, /* see park_reason */
    XTC_PROC_DONE = 3    /* finished; a process is no longer listed from then on */
};

enum xtc_proc_park {
    XTC_PARK_NONE = 0,
    XTC_PARK_FD = 1,
    XTC_PARK_TIMER = 2,   /* a sleep, or a receive with a timeout */
    XTC_PARK_MAILBOX = 3, /* a receive with no timeout, or hibernation */
    XTC_PARK_AIO = 4,
    XTC_PARK_BLOCKING = 5,
    XTC_PARK_SYNC = 6, /* also xtc_send_wait() */
    XTC_PARK_LWLOCK = 7,
    XTC_PARK_LOCKMGR = 8,
    XTC_PARK_FUTURE = 9 /* also xtc_await() */
};

typedef struct xtc_proc_info {
    xtc_pid_t pid;
    int run_state;   /* enum xtc_proc_run_state */
    int park_reason; /* enum xtc_proc_park; XTC_PARK_NONE unless parked */
    int alive;
    int kill_pending;         /* killed, and not yet ending */
    size_t mbox_len;          /* every unread message, the saved ones included */
    size_t mbox_peak;         /* the highest mbox_len so far */
    size_t mbox_cap;          /* or XTC_MAILBOX_UNBOUNDED */
    size_t mbox_saved;        /* unread messages that a selective receive has passed over */
    uint64_t mbox_recv_total; /* messages ever accepted */
    uint64_t mbox_drop_total; /* messages ever refused for lack of room */
} xtc_proc_info_t;

typedef struct xtc_loop_info {
    int loop_id;        /* 0 for a standalone loop, else the executor's index + 1 */
    int n_procs;        /* live processes that were spawned on this loop */
    int n_alive;        /* the same, with fibers and stackless tasks */
    uint64_t tasks_run; /* turns that it has given */
    uint64_t steals;    /* tasks that it has taken from other loops */
} xtc_loop_info_t;

typedef int (*xtc_inspect_proc_fn)(const xtc_proc_info_t *info, void *user);
typedef int (*xtc_inspect_loop_fn)(const xtc_loop_info_t *info, void *user);

/* Each returns how many times it called `cb`, or a negative error. */
XTC_API int xtc_inspect_procs(xtc_inspect_proc_fn cb, void *user);
XTC_API int xtc_inspect_loops(xtc_inspect_loop_fn cb, void *user);

/* One process. XTC_E_NOTFOUND if no live process has this pid, XTC_E_INVAL if `out` is NULL. */
XTC_API int xtc_proc_info(xtc_pid_t pid, xtc_proc_info_t *out);

/*
 * Copies a process's name, "" if it has none, as it was given: escape it before printing it.
 * XTC_PROC_NAME_MAX + 1 bytes always suffice; with too few, the name is cut and the result is
 * XTC_E_RANGE. XTC_E_NOTFOUND as above.
 */
XTC_API int xtc_proc_name(xtc_pid_t pid, char *buf, size_t cap);

#ifdef __cplusplus
#pragma GCC diagnostic pop
}
#endif

#endif
