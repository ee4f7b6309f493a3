/* Each name of span has a histogram of durations, and its slowest recent spans. None is ever freed.
 */
#ifndef XTC_INSPECT_SPAN_NAMES_H
#define XTC_INSPECT_SPAN_NAMES_H

#include "inspect/span/path.h"

enum {
    /* Each bucket of a summary is split this finely, which puts a median within 6%. */
    XTC__SPAN_STEPS = 8,
    XTC__SPAN_FINE_BUCKETS = XTC__SPAN_BUCKETS * XTC__SPAN_STEPS,
    XTC__SPAN_SHARDS = 8,
    /* Time is cut into periods of a minute. Each of the latest few keeps its own slowest spans. */
    XTC__SPAN_PERIODS = 6,
    XTC__SPAN_KEPT = 5,
};

/* A span that has ended. */
struct xtc__kept_span {
    struct xtc__slow_span span;
    int64_t origin, ticks;
    struct xtc__path path;
};

struct xtc__span_period {
    int64_t began_ns; /* 0 if it is unused */
    uint64_t counts_before[XTC__SPAN_FINE_BUCKETS];
    struct xtc__kept_span *kept[XTC__SPAN_KEPT]; /* the slowest first, and then NULLs */
};

struct xtc__span_name {
    /* These are atomic. Each loop counts in the shard of its number. */
    struct XTC_CACHE_ALIGNED xtc__span_shard {
        uint64_t sum_ns;
        uint64_t counts[XTC__SPAN_FINE_BUCKETS];
    } shards[XTC__SPAN_SHARDS];

    /* These two are atomic, and changed under the lock in names.c, which protects the periods. */
    int64_t period_end_ns;
    int64_t floor_ns; /* a span must be slower than this to be kept in the present period */
    char text[XTC_SPAN_NAME_MAX + 1];
    unsigned latest;
    struct xtc__span_period periods[XTC__SPAN_PERIODS];
};

/* Finds or makes a name. On failure it returns NULL, with the last error of `call` set. */
struct xtc__span_name *xtc__span_name_for(const char *call, const char *text);

static inline unsigned xtc__span_fine_bucket(int64_t duration_ns) {
    uint64_t units = duration_ns > 0 ? (uint64_t)(duration_ns - 1) /
                                           (XTC__SPAN_FIRST_BUCKET_NS / XTC__SPAN_STEPS)
                                     : 0;
    unsigned shift = 63 - 3 - (unsigned)__builtin_clzll(units | XTC__SPAN_STEPS);
    unsigned bucket = shift * XTC__SPAN_STEPS + (unsigned)(units >> shift);

    return bucket < XTC__SPAN_FINE_BUCKETS ? bucket : XTC__SPAN_FINE_BUCKETS - 1;
}

static inline void xtc__span_name_count(struct xtc__span_name *name, int loop_number,
                                        int64_t duration_ns) {
    struct xtc__span_shard *shard = &name->shards[(unsigned)loop_number % XTC__SPAN_SHARDS];

    (void)__atomic_fetch_add(&shard->counts[xtc__span_fine_bucket(duration_ns)], 1,
                             __ATOMIC_RELAXED);
    (void)__atomic_fetch_add(&shard->sum_ns, (uint64_t)duration_ns, __ATOMIC_RELAXED);
}

/* Whether xtc__span_name_keep() would do anything for such a span. It takes no lock. */
static inline bool xtc__span_name_would_keep(const struct xtc__span_name *name, int64_t ended_ns,
                                             int64_t duration_ns) {
    return duration_ns > XTC_PEEK(&name->floor_ns) || ended_ns >= XTC_PEEK(&name->period_end_ns);
}

/* Keeps a span if it is among the slowest, or else frees it. Call it before counting the span. */
void xtc__span_name_keep(struct xtc__span_name *name, struct xtc__kept_span *kept);

#endif
