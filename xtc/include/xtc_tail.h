/*
 * The flight recorder. Each loop keeps its latest events in a ring, and all other threads share one
 * more. It works in every probe mode, and its clock is the real one, also in a simulation.
 *
 * With no change to the code: XTC_TAIL=FILE records everything from the first loop on, and dumps it
 * there at a crash; 1 stands for crash-%p.json. A set-uid program ignores that. A forked child
 * starts with the recorder off and empty. If its parent would have dumped at a crash, its first
 * loop turns both the recorder and the dump on again.
 */
#ifndef XTC_TAIL_H
#define XTC_TAIL_H

#include <xtc_proc.h>

#ifdef __cplusplus
extern "C" {
#endif

#define XTC_TAIL_SCHED 1u
#define XTC_TAIL_MSG 2u
#define XTC_TAIL_IO 4u
#define XTC_TAIL_ALL 7u

/* Places in each ring. One takes 48 bytes, and one is always kept free. */
#define XTC_TAIL_CAPACITY_DEFAULT 65536
#define XTC_TAIL_CAPACITY_MAX (1 << 26)

/* After the colon: what `other` and `value` hold, where they are not 0. */
typedef enum xtc_tail_kind {
    /* XTC_TAIL_SCHED */
    XTC_TAIL_SPAWN = 1, /* the task that spawned it */
    XTC_TAIL_WAKE = 2,  /* the task that woke it */
    XTC_TAIL_RUN = 3,   /* a turn begins; the next three end it */
    XTC_TAIL_YIELD = 4,
    XTC_TAIL_PARK = 5, /* an enum xtc_proc_park, which for a stackless task is XTC_PARK_NONE */
    XTC_TAIL_DONE = 6,
    /* Under every mask, since it keeps the name of a process that has ended: its reason. */
    XTC_TAIL_EXIT = 7,
    /* XTC_TAIL_MSG */
    XTC_TAIL_SEND = 8, /* the receiver, and the size */
    XTC_TAIL_RECV = 9, /* the sender, and the size */
    /* XTC_TAIL_IO */
    XTC_TAIL_FD_READY = 10,   /* the descriptor */
    XTC_TAIL_FILE_START = 11, /* the descriptor */
    XTC_TAIL_FILE_DONE = 12,  /* bytes, or a negative errno */
    /* XTC_TAIL_SCHED: the span's id (<xtc_span.h>) */
    XTC_TAIL_SPAN_BEGIN = 13,
    XTC_TAIL_SPAN_END = 14
} xtc_tail_kind_t;

typedef struct xtc_tail_event {
    int64_t time_ns; /* as xtc_clock_mono() counts */
    xtc_tail_kind_t kind;
    int loop;      /* the `number` (<xtc_inspect.h>) of the loop where it happened, or -1 */
    xtc_pid_t pid; /* a process or a task's handle; XTC_PID_NONE for a sender that is no process */
    xtc_pid_t other;
    int64_t value;
    uint64_t reserved[3];
} xtc_tail_event_t;

/* Returns 0 to go on. It may call anything. */
typedef int (*xtc_tail_fn)(const xtc_tail_event_t *event, void *user);

/* Records what `mask` names from now on, and nothing else. Returns the mask from before. */
XTC_API unsigned xtc_tail_enable(unsigned mask);

/* The first keeps what has been recorded. The second forgets that, and leaves the mask as it is. */
XTC_API int xtc_tail_disable(void);
XTC_API int xtc_tail_reset(void);

/*
 * Sizes the rings of the loops that have recorded nothing yet, rounded up to a power of two; 0 is
 * the default. A ring is made at its first event and kept, outside the memory cap. XTC_E_RANGE
 * above XTC_TAIL_CAPACITY_MAX.
 */
XTC_API int xtc_tail_set_capacity(size_t n_events);

/* Calls `cb` on a copy of all rings, oldest event first. Returns how many times, or an error. */
XTC_API int xtc_tail_read(xtc_tail_fn cb, void *user);

/* The events that are held; and those overwritten, or lost for lack of memory, since the reset. */
XTC_API int xtc_tail_count(void);
XTC_API int64_t xtc_tail_dropped(void);

/*
 * Writes the rings as a timeline in the Trace Event format, which Perfetto opens. It blocks the
 * calling thread until all is written. XTC_E_IO if a write fails.
 */
XTC_API int xtc_tail_dump(int fd);

/*
 * Has a crash write that dump to `path`, in which each "%p" becomes the program's pid; NULL turns
 * this off. Meanwhile the library handles SIGSEGV, SIGBUS, SIGILL, SIGFPE and SIGABRT, and passes
 * each on to the handler from before. If that recovers, the signal dumps at most every 5 s. Only a
 * regular file is written. Its directory is held open, also across a chroot(). A program that can
 * no longer write there, as after setuid(), writes /tmp/xtc-crash-PID.json. XTC_E_IO if no file can
 * be made there, XTC_E_RANGE for a path longer than the system allows.
 */
XTC_API int xtc_tail_dump_at_crash(const char *path);

#ifdef __cplusplus
}
#endif

#endif
