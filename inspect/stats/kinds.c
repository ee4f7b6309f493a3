/*
 * Counters, gauges and histograms. Threads that add to the same cache line slow each other down, so
 * counters and histograms are split into shards. Each loop has its own shard, unless there are more
 * loops than shards.
 */
#include <inttypes.h>

#include "inspect/stats/format.h"
#include "inspect/stats/metric.h"
#include "xtc/sched/loop.h"

enum { COUNTER_SHARDS = 16, HIST_SHARDS = 4 };

/* Each doubling of a duration is cut into this many buckets. */
enum {
    HIST_STEP_BITS = 5,
    HIST_STEPS = 1 << HIST_STEP_BITS,
    HIST_BUCKETS = (64 - HIST_STEP_BITS) * HIST_STEPS + 1
};

/*
 * The Prometheus text has a bucket for each doubling from 1.024 us to 69 s, and one for the rest.
 */
enum { HIST_FIRST_SHOWN_NS = 1024, HIST_SHOWN_BUCKETS = 28 };

/* The values in all three kinds of metric are accessed atomically. */
struct xtc_counter {
    struct xtc__metric metric;
    struct {
        XTC_CACHE_ALIGNED uint64_t value;
    } shards[COUNTER_SHARDS];
};

struct xtc_gauge {
    struct xtc__metric metric;
    XTC_CACHE_ALIGNED int64_t value;
};

struct xtc_hist {
    struct xtc__metric metric;
    struct hist_shard {
        XTC_CACHE_ALIGNED uint64_t sum_ns;
        uint64_t counts[HIST_BUCKETS];
    } shards[HIST_SHARDS];
};

static inline unsigned kinds_shard(void) {
    const struct xtc_loop *loop = XTC_THREAD(loop);

    return loop != NULL
               ? (unsigned)loop->number
               : (unsigned)((uintptr_t)xtc__this_thread() * UINT64_C(0x9e3779b97f4a7c15) >> 56);
}

/* ---- Counters ---- */

static void counter_print(FILE *out, const struct xtc__metric *metric) {
    xtc__format_sample(out, metric->family->key, "", xtc__metric_labels(metric));
    (void)fprintf(out, "%" PRIu64 "\n", xtc_counter_read((const void *)metric));
}

static const struct xtc__metric_kind counter_kind = {"counter", "_total", sizeof(xtc_counter_t),
                                                     counter_print};

int xtc_counter_create(const char *name, xtc_counter_t **out) {
    return xtc__metric_create(__func__, &counter_kind, name, NULL, out);
}

int xtc_counter_create_ex(const char *name, const xtc_metric_opts_t *opts, xtc_counter_t **out) {
    return xtc__metric_create(__func__, &counter_kind, name, opts, out);
}

void xtc_counter_add(xtc_counter_t *counter, uint64_t amount) {
    if (counter != NULL) {
        (void)XTC_FETCH_ADD(&counter->shards[kinds_shard() % COUNTER_SHARDS].value, amount,
                            RELAXED);
    }
}

void xtc_counter_inc(xtc_counter_t *counter) {
    xtc_counter_add(counter, 1);
}

uint64_t xtc_counter_read(const xtc_counter_t *counter) {
    uint64_t total = 0;

    for (int i = 0; counter != NULL && i < COUNTER_SHARDS; i++) {
        total += XTC_LOAD(&counter->shards[i].value, RELAXED);
    }
    return total;
}

void xtc_counter_destroy(xtc_counter_t *counter) {
    xtc__metric_destroy(counter);
}

/* ---- Gauges ---- */

static void gauge_print(FILE *out, const struct xtc__metric *metric) {
    xtc__format_sample(out, metric->family->key, "", xtc__metric_labels(metric));
    (void)fprintf(out, "%" PRId64 "\n", xtc_gauge_read((const void *)metric));
}

static const struct xtc__metric_kind gauge_kind = {"gauge", "", sizeof(xtc_gauge_t), gauge_print};

int xtc_gauge_create(const char *name, xtc_gauge_t **out) {
    return xtc__metric_create(__func__, &gauge_kind, name, NULL, out);
}

int xtc_gauge_create_ex(const char *name, const xtc_metric_opts_t *opts, xtc_gauge_t **out) {
    return xtc__metric_create(__func__, &gauge_kind, name, opts, out);
}

void xtc_gauge_set(xtc_gauge_t *gauge, int64_t value) {
    if (gauge != NULL) {
        XTC_STORE(&gauge->value, value, RELAXED);
    }
}

void xtc_gauge_add(xtc_gauge_t *gauge, int64_t amount) {
    if (gauge != NULL) {
        (void)XTC_FETCH_ADD(&gauge->value, amount, RELAXED);
    }
}

int64_t xtc_gauge_read(const xtc_gauge_t *gauge) {
    return gauge != NULL ? XTC_LOAD(&gauge->value, RELAXED) : 0;
}

void xtc_gauge_destroy(xtc_gauge_t *gauge) {
    xtc__metric_destroy(gauge);
}

/* ---- Histograms ---- */

/* A bucket includes its upper bound, as in Prometheus. So bucket 0 has only the value 0. */
static unsigned hist_bucket_of(uint64_t ns) {
    unsigned shift;

    if (ns <= HIST_STEPS) {
        return (unsigned)ns;
    }
    shift = 63U - HIST_STEP_BITS - (unsigned)__builtin_clzll(ns - 1);
    return shift * HIST_STEPS + (unsigned)((ns - 1) >> shift) + 1;
}

static uint64_t hist_bucket_end(unsigned bucket) {
    unsigned shift = bucket > HIST_STEPS ? (bucket - 1) / HIST_STEPS - 1 : 0;

    return (uint64_t)(bucket - shift * HIST_STEPS) << shift;
}

static uint64_t hist_count_in(const xtc_hist_t *hist, unsigned bucket) {
    uint64_t count = 0;

    for (int i = 0; i < HIST_SHARDS; i++) {
        count += XTC_LOAD(&hist->shards[i].counts[bucket], RELAXED);
    }
    return count;
}

static void hist_print(FILE *out, const struct xtc__metric *metric) {
    const xtc_hist_t *hist = (const void *)metric;
    uint64_t counts[HIST_SHOWN_BUCKETS] = {0}, sum_ns = 0;

    for (unsigned bucket = 0, shown = 0; bucket < HIST_BUCKETS; bucket++) {
        shown += shown < HIST_SHOWN_BUCKETS - 1 &&
                 hist_bucket_end(bucket) > (uint64_t)HIST_FIRST_SHOWN_NS << shown;
        counts[shown] += hist_count_in(hist, bucket);
    }
    for (int i = 0; i < HIST_SHARDS; i++) {
        sum_ns += XTC_LOAD(&hist->shards[i].sum_ns, RELAXED);
    }
    xtc__format_histogram(out, metric->family->key, xtc__metric_labels(metric), counts,
                          HIST_SHOWN_BUCKETS, HIST_FIRST_SHOWN_NS, sum_ns);
}

static const struct xtc__metric_kind hist_kind = {"histogram", "_seconds", sizeof(xtc_hist_t),
                                                  hist_print};

int xtc_hist_create(const char *name, xtc_hist_t **out) {
    return xtc__metric_create(__func__, &hist_kind, name, NULL, out);
}

int xtc_hist_create_ex(const char *name, const xtc_metric_opts_t *opts, xtc_hist_t **out) {
    return xtc__metric_create(__func__, &hist_kind, name, opts, out);
}

void xtc_hist_record(xtc_hist_t *hist, int64_t ns) {
    if (hist != NULL) {
        struct hist_shard *shard = &hist->shards[kinds_shard() % HIST_SHARDS];
        uint64_t value = ns > 0 ? (uint64_t)ns : 0;

        (void)XTC_FETCH_ADD(&shard->counts[hist_bucket_of(value)], 1, RELAXED);
        (void)XTC_FETCH_ADD(&shard->sum_ns, value, RELAXED);
    }
}

uint64_t xtc_hist_count(const xtc_hist_t *hist) {
    uint64_t count = 0;

    for (unsigned bucket = 0; hist != NULL && bucket < HIST_BUCKETS; bucket++) {
        count += hist_count_in(hist, bucket);
    }
    return count;
}

/*
 * Other threads may record values meanwhile. But counts only grow, so the pass over the buckets
 * always reaches the total that was counted first.
 */
int64_t xtc_hist_quantile(const xtc_hist_t *hist, double rank) {
    uint64_t count = xtc_hist_count(hist);
    double wanted = rank >= 1 ? (double)count : rank > 0 ? rank * (double)count : 0;
    uint64_t seen = 0, before = 0;

    for (unsigned bucket = 0; count != 0 && bucket < HIST_BUCKETS; bucket++) {
        uint64_t end = hist_bucket_end(bucket);

        seen += hist_count_in(hist, bucket);
        if (seen != 0 && (double)seen >= wanted) {
            return (int64_t)(end - (end - before) / 2);
        }
        before = end;
    }
    return 0;
}

void xtc_hist_destroy(xtc_hist_t *hist) {
    xtc__metric_destroy(hist);
}
