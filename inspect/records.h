/*
 * What the history and the spans report. The metrics read these records, and the admin socket sends
 * them to the `xtc` command. Times are on the program's monotonic clock, and names are unescaped.
 */
#ifndef XTC_INSPECT_RECORDS_H
#define XTC_INSPECT_RECORDS_H

#include <xtc_inspect.h>
#include <xtc_span.h>

#include "platforms/compiler.h"

/* How far back "recent" reaches. */
#define XTC__RECENT_NS (300 * XTC_SEC)

/* A task, which may have ended since. All zero stands for a timer callback or a plain thread. */
struct xtc__who {
    uint64_t pid;
    uint64_t entry;
    char name[48];
};

/* Code addresses, innermost first. */
struct xtc__chain {
    int count;
    uint64_t at[XTC_STACK_FRAMES_MAX];
};

enum { XTC__SERIES_POINTS = 61 };

struct xtc__points {
    int count;
    uint64_t at[XTC__SERIES_POINTS]; /* oldest first */
};

/* A value at each second of the last minute, and at each minute of the last hour. */
struct xtc__series {
    struct xtc__points seconds, minutes;
};

/* The stack that has come nearest to its end. */
struct xtc__deep_stack {
    struct xtc__who who; /* who had it when it was measured; stacks are reused */
    uint64_t used_bytes, size_bytes;
    int64_t seen_ns;
    struct xtc__chain words; /* those that may be code addresses, from the deep end up */
};

struct xtc__overview {
    int64_t now_ns;
    int64_t began_ns;   /* when the history was turned on */
    int64_t settled_ns; /* when every loop was first idle after some work; or 0 */
    bool knows_threads; /* the system tells whether a thread is blocked */
    uint64_t descriptor_limit;
    uint64_t quota_millicpus; /* or 0 */
    struct xtc__series resident_bytes, n_descriptors, n_tasks;
    struct xtc__series throttled_ns; /* a running total */
    struct xtc__series cpu_wait_ns;  /* in that second, of the loop that waited longest for a CPU */
    struct xtc__deep_stack deepest;
};

/* The tasks that one call spawns with one function. */
struct xtc__site {
    int index;
    uint64_t spawn_site;        /* 0 for fibers and stackless tasks */
    uint64_t entry;             /* 0 for a group's children */
    char name[48];              /* what its first task was called, up to any number in that */
    char where[160];            /* the two addresses, as "module+0x1f" */
    uint64_t n_spawns, n_exits; /* 0 except for processes */
    uint64_t n_live;
    struct xtc__series live;
    struct xtc__who oldest;
    int64_t oldest_age_ns;
    uint64_t stack_used_bytes, stack_bytes; /* the deepest that a stack of one of them has been */
    uint64_t n_page_faults;                 /* counted only while a client asks */
};

/* After the colon: `code`, `object`, and what `ns` is. */
enum xtc__tally_kind {
    XTC__TALLY_BLOCKED = 1,    /* samples of a blocked loop: the system call; 0; their time */
    XTC__TALLY_LONG_BLOCK = 2, /* long turns that mostly blocked: likewise */
    XTC__TALLY_LONG_RUN = 3,   /* long turns that mostly computed: 0; 0; their CPU time */
    XTC__TALLY_SPIN = 4,       /* samples of a loop that does little but yield: 0; 0; their time */
    XTC__TALLY_PAUSE = 5,      /* the whole program stood still: 0; 0; for how long */
    XTC__TALLY_EMPTY_POLL = 6, /* 1 at the end of a stream; a number for the call */
    XTC__TALLY_REFUSED = 7,    /* sends that failed: the error; a number for the call */
    XTC__TALLY_CRASH = 8,      /* abnormal exits */
    XTC__TALLY_RESTART = 9,    /* 1 if the supervisor gave up; a number for the child's name */
    XTC__TALLY_WAIT = 10,      /* the xtc_waits_for_t; the lock, channel or pool; the waits */
    XTC__TALLY_HOLD = 11,      /* likewise, for its holds that others waited for */
};

struct xtc__tally_key {
    uint64_t object;
    int code;
    int loop;      /* or -1 */
    uint16_t site; /* the index of the task's site, or 0 */
    uint8_t kind;
};

struct xtc__amount {
    uint64_t count;
    int64_t ns;
    uint64_t n_seconds; /* in how many different seconds it has happened */
};

/* How often something has happened, with one instance as an example. */
struct xtc__tally {
    struct xtc__tally_key key;
    struct xtc__amount total, recent;
    int64_t longest_ns;        /* of the recent ones */
    int64_t first_ns, last_ns; /* likewise, to within a second */
    uint64_t peer;             /* the latest receiver, or the child that was restarted */
    uint64_t n_same_peer;      /* how many in a row had that peer */
    int reason;                /* the latest exit reason */
    char label[48];            /* the name of the call, the channel, the pool or the child */
    struct xtc__who who;
    char cause[160];
    struct xtc__chain stack;
};

/* A turn, or the timer callbacks of one batch, that held a loop for this long. */
#define XTC__LONG_HOLD_NS (10 * XTC_MS)

struct xtc__long_turn {
    int loop;
    int site;
    struct xtc__who who;
    int64_t began_ns, held_ns;
    int64_t cpu_ns, blocked_ns; /* for the rest of the time, its thread was not given a CPU */
    int syscall;                /* where it was last found blocked */
    char syscall_name[48];
    bool is_over;
    struct xtc__chain stack;
};

/* A histogram's bucket i ends at this << i, and the last one has no end. */
enum { XTC__SPAN_FIRST_BUCKET_NS = 1024, XTC__SPAN_BUCKETS = 29 };

struct xtc__span_summary {
    uint64_t key; /* names it in a request for a profile */
    char name[XTC_SPAN_NAME_MAX + 1];
    uint64_t counts[XTC__SPAN_BUCKETS], sum_ns; /* since the program started */
    uint64_t n_recent;
    int64_t recent_for_ns, median_ns, p99_ns;
};

enum xtc__part_kind {
    XTC__PART_RUN = 1,    /* `who` ran */
    XTC__PART_WAIT = 2,   /* `who` waited */
    XTC__PART_BEHIND = 3, /* a task of the span could not run, as `who` had the loop */
    XTC__PART_QUEUED = 4, /* a call lay in the mailbox of `who` */
    XTC__PART_READY = 5,  /* a task of the span was ready, behind short turns or a waking loop */
    XTC__PART_OTHER = 6,  /* waits that were too short, or parts too many, to list */
};

/* Part of a span's time. */
struct xtc__span_part {
    int kind;
    int64_t ns;
    uint64_t count;
    struct xtc__who who;
    int64_t longest_began_ns, longest_ns;
    int loop; /* where the longest was */
    /* For a wait. `text` is its `wait_text`, or else names the task that ended it. */
    xtc_waits_for_t waits_for;
    uint64_t object;
    char text[64];
    struct xtc__chain stack; /* only of the span's longest wait */
};

struct xtc__slow_span {
    uint64_t id;
    struct xtc__who who;
    int64_t began_ns, duration_ns;
};

/*
 * A reader that does not want long turns, or slow spans and their parts, leaves those NULL. A slow
 * span follows its summary, and a part follows its span.
 */
struct xtc__record_reader {
    void (*overview)(struct xtc__overview *overview, void *user);
    void (*site)(struct xtc__site *site, void *user);
    void (*tally)(struct xtc__tally *tally, void *user);
    void (*long_turn)(struct xtc__long_turn *turn, void *user);
    void (*span_summary)(struct xtc__span_summary *summary, void *user);
    void (*slow_span)(struct xtc__slow_span *span, void *user);
    void (*span_part)(struct xtc__span_part *part, void *user);
    void *user;
};

#endif
