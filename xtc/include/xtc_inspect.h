/*
 * Snapshots of live processes and loops, from any thread.
 *
 * A walk first copies the processes that are alive at one moment, and then calls back with no lock
 * held: a callback may call anything, wait, or be killed. It returns 0 to go on and anything else
 * to stop. Run states are samples, and may change at once.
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
    XTC_PARK_FUTURE = 9, /* also xtc_await() */
    XTC_PARK_CHANNEL = 10,
    XTC_PARK_SELECT = 11,
    XTC_PARK_GROUP = 12 /* a join, or a spawn at the limit */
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

/* ---- Details. These cover fibers and stackless tasks too, whose handles serve as pids. ---- */

typedef enum xtc_task_kind {
    XTC_KIND_PROC = 0,
    XTC_KIND_FIBER = 1, /* of xtc_async() */
    XTC_KIND_STACKLESS = 2
} xtc_task_kind_t;

/* What a parked task waits for; after the colon, its `wait_object` and its `blockers`. */
typedef enum xtc_waits_for {
    XTC_WAITS_NOTHING = 0,    /* it is not parked */
    XTC_WAITS_MESSAGE = 1,    /* a receive, or hibernation */
    XTC_WAITS_REPLY = 2,      /* xtc_svr_call() or xtc_reply_wait(): who is to answer, in both */
    XTC_WAITS_DEFERRED = 3,   /* a saved call, which anyone may answer: the server; no blocker */
    XTC_WAITS_ROOM = 4,       /* xtc_send_wait(): the receiver, in both */
    XTC_WAITS_EXIT = 5,       /* xtc_await() or a join: that task, in both */
    XTC_WAITS_SLEEP = 6,      /* the end of xtc_proc_sleep() */
    XTC_WAITS_FD = 7,         /* a descriptor: its number */
    XTC_WAITS_FILE = 8,       /* a file operation in the kernel */
    XTC_WAITS_POOL = 9,       /* the blocking pool */
    XTC_WAITS_MUTEX = 10,     /* the lock's address; its holders */
    XTC_WAITS_RWLOCK = 11,    /* the lock's address; its holders */
    XTC_WAITS_LWLOCK = 12,    /* the lock's address; its holders */
    XTC_WAITS_LOCKMGR = 13,   /* the manager's address; holders and earlier waiters that conflict */
    XTC_WAITS_SYNC = 14,      /* a semaphore, condition, notify, barrier or gate: its address */
    XTC_WAITS_FUTURE = 15,    /* a future, or a supervisor's answer: its address */
    XTC_WAITS_WAKE = 16,      /* whatever else wakes a stackless task */
    XTC_WAITS_CHAN_RECV = 17, /* the channel; its senders */
    XTC_WAITS_CHAN_SEND = 18, /* the channel; its receivers */
    XTC_WAITS_SELECT = 19,    /* the address of its cases; those of all its channels */
    XTC_WAITS_JOIN = 20,      /* the group; its children */
    XTC_WAITS_GROUP_ROOM =
        21, /* a spawn at the limit: the group; its children, of which one must end */
    XTC_WAITS_POOL_ITEM = 22, /* the pool; the holders, of which one must give an item back */
    XTC_WAITS_PROGRAM = 23,   /* a child program: a descriptor for its end, or -1 */
    XTC_WAITS_LABELLED = 24   /* what xtc_wait_label() has named, such as a database: 0 */
} xtc_waits_for_t;

#define XTC_BLOCKERS_MAX 16
#define XTC_SENDERS_MAX 4
#define XTC_WAIT_TEXT_MAX 511

/* Turns of this length count towards `long_turns_ns`. */
#define XTC_LONG_TURN_NS (100 * XTC_MS)

typedef struct xtc_proc_detail {
    xtc_proc_info_t info; /* the mailbox's figures are 0 unless it is a process */
    xtc_task_kind_t kind;
    int loop; /* the `number` of the loop where it runs or last ran */
    int migratable;
    int daemon;
    int hibernating;
    uintptr_t entry;      /* the function that it was started with, or hibernates in */
    uintptr_t spawn_site; /* an address in the call that spawned it; 0 unless it is a process */

    xtc_waits_for_t waits_for;
    int has_timeout;
    uint64_t wait_object;
    /*
     * Who must act before it can go on, as far as there is room. A thread is XTC_PID_NONE. A wait
     * on channels needs only one of them, and they are all who have used the other ends so far. It
     * has none if they are not known, and only XTC_PID_NONE if a thread or a descriptor may end it.
     */
    int n_blockers;
    xtc_pid_t blockers[XTC_BLOCKERS_MAX];
    /*
     * Since it parked; 0 if it has not. Unless someone was watching, this starts with the loop's
     * last look at its timers before the park, and so includes the turn that ended in it.
     */
    int64_t parked_ns;

    /* These two are sampled, and grow only while someone watches. */
    int64_t run_ns;        /* for which it held a loop, whether it computed or blocked the thread */
    int64_t long_turns_ns; /* the part of that in turns of XTC_LONG_TURN_NS or more */

    xtc_pid_t parent; /* the owner of its group, or its supervisor; else XTC_PID_NONE */
    uint64_t group;   /* the handle of the group whose child it is, or 0 */

    /* Names are as they were given: escape them before printing them. */
    char name[XTC_PROC_NAME_MAX + 1];
    char group_name[XTC_PROC_NAME_MAX + 1];
    char wait_text[XTC_WAIT_TEXT_MAX + 1]; /* names a channel, a group, a pool and the like */

    /* For a parked process: who sent its oldest unread messages. XTC_PID_NONE fills the rest. */
    xtc_pid_t senders[XTC_SENDERS_MAX];
    uint64_t reserved[4];
} xtc_proc_detail_t;

/* Bucket i counts delays up to 2^i microseconds that fit no earlier one; the last, all the rest. */
#define XTC_DELAY_BUCKETS 24

typedef struct xtc_loop_detail {
    xtc_loop_info_t info;
    int number;      /* from 0; no two live loops share one, as they may a loop_id */
    int thread_id;   /* the kernel's, of the thread that is running it; else 0 */
    int n_ready;     /* tasks that wait for a turn */
    int n_stealable; /* those among them that another loop may take */
    int n_parked;
    int n_polling;     /* those that wait for a descriptor or a file, stackless tasks aside */
    xtc_pid_t running; /* the task whose turn it is, or XTC_PID_NONE */
    int64_t busy_ns;   /* all the time that it has run and not been idle */
    /*
     * While it is busy, the time since it last looked at its timers; else 0. That is about 100 us
     * unless a task or a timer callback holds the loop.
     */
    int64_t stalled_ns;
    /* From a wake to that task's turn. Sampled, one wake at a time, while someone watches. */
    uint64_t delay_counts[XTC_DELAY_BUCKETS];
    int64_t delay_sum_ns;
    uint64_t reserved[8];
} xtc_loop_detail_t;

typedef int (*xtc_proc_detail_fn)(const xtc_proc_detail_t *detail, void *user);
typedef int (*xtc_loop_detail_fn)(const xtc_loop_detail_t *detail, void *user);

/* One task. XTC_E_NOTFOUND if it has ended, XTC_E_INVAL if `out` is NULL. */
XTC_API int xtc_proc_detail(xtc_pid_t pid, xtc_proc_detail_t *out);

/*
 * Every task, each read just before its callback. Unlike xtc_inspect_procs() it copies nothing and
 * holds up no loop; a task that starts or ends meanwhile may be left out. Returns how many times it
 * called `cb`, or a negative error. Simulated tasks are listed only from inside a simulation.
 */
XTC_API int xtc_inspect_proc_details(xtc_proc_detail_fn cb, void *user);

/* Every loop, likewise. Counting their queues takes one pass over all tasks, with no lock. */
XTC_API int xtc_inspect_loop_details(xtc_loop_detail_fn cb, void *user);

/*
 * Run times and scheduling delays are sampled from each begin to its end, by a thread that looks at
 * the loops about once a millisecond. The calls nest. XTC_E_RESOURCE if that thread cannot start;
 * XTC_E_INVAL for an end with no begin. A forked child starts unwatched.
 */
XTC_API int xtc_inspect_watch_begin(void);
XTC_API int xtc_inspect_watch_end(void);

/* ---- Stacks ---- */

#define XTC_STACK_FRAMES_MAX 127

/*
 * Writes up to `cap` code addresses of a task, innermost first, and returns how many. A caller's
 * address lies within its call instruction. A task without a stack gives its entry function alone.
 * XTC_E_NOTFOUND if it has ended.
 *
 * One that is computing on another thread is sampled with SIGPROF, which is handled, with
 * SA_RESTART, only for that moment; any that this call did not cause goes to the handler from
 * before. One that is blocked in a system call gets no signal. Either way the calling thread is
 * blocked meanwhile, for some milliseconds. XTC_E_AGAIN after half a second, as when that thread
 * blocks the signal; such a failure also discards any of that signal that is pending, and may leave
 * a handler as the end of a profile does (<xtc_prof.h>).
 */
XTC_API int xtc_proc_stack(xtc_pid_t pid, uintptr_t *frames, int cap);

/* The same for whatever the thread of a loop is doing, such as a timer callback. XTC_E_NOTFOUND if
 * no thread is running such a loop. */
XTC_API int xtc_loop_stack(int loop_number, uintptr_t *frames, int cap);

/* Another signal for those two, among the profiler's choices (<xtc_prof.h>); 0 is SIGPROF. */
XTC_API int xtc_inspect_set_signal(int signo);

#ifdef __cplusplus
#pragma GCC diagnostic pop
}
#endif

#endif
