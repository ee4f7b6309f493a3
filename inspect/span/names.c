#include "inspect/span/names.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/span/span.h"
#include "platforms/os/pages.h"
#include "xtc/base/fork.h"
#include "xtc/base/report.h"

#define KEPT_PERIOD_NS (XTC__RECENT_NS / (XTC__SPAN_PERIODS - 1))

enum { KEPT_TABLE_SIZE = 4 * XTC_SPAN_NAMES_MAX };

_Static_assert(XTC__SPAN_STEPS == 1 << 3, "xtc__span_fine_bucket() counts on it");

static struct {
    xtc__spinlock_t lock;
    /* These are atomic, and only ever added to, under the lock. The last of `all` is "(other)". */
    struct xtc__span_name *table[KEPT_TABLE_SIZE];
    struct xtc__span_name *all[XTC_SPAN_NAMES_MAX + 1];
    size_t count;
} span_names;

static void kept_fork(enum xtc__fork_phase phase) {
    if (phase == XTC__FORK_PREPARE) {
        xtc__spin_lock(&span_names.lock, XTC__RANK_POOL);
    } else {
        xtc__spin_unlock(&span_names.lock, XTC__RANK_POOL);
    }
}

static void kept_lock(void) {
    xtc__fork_register(XTC__FORK_SPANS, kept_fork);
    xtc__spin_lock(&span_names.lock, XTC__RANK_POOL);
}

static void kept_unlock(void) {
    xtc__spin_unlock(&span_names.lock, XTC__RANK_POOL);
}

/* ---- Finding a name ---- */

/* Returns the name, or else NULL with `*place` at the free entry where it belongs. */
static inline struct xtc__span_name *kept_find(const char *text, size_t *place) {
    struct xtc__span_name *name;
    size_t hash = 0;

    for (const char *at = text; *at != '\0'; at++) {
        hash = hash * 33 + (uint8_t)*at;
    }
    *place = hash % KEPT_TABLE_SIZE;
    while ((name = __atomic_load_n(&span_names.table[*place], __ATOMIC_ACQUIRE)) != NULL) {
        xtc__tsan_acquire(name);
        if (strcmp(name->text, text) == 0) {
            break;
        }
        *place = (*place + 1) % KEPT_TABLE_SIZE;
    }
    return name;
}

/* Names are mapped, so that the shards and periods which are never used take no memory. */
XTC_NOINLINE static struct xtc__span_name *kept_add_name(const char *call, const char *text) {
    struct xtc__span_name *name =
        __atomic_load_n(&span_names.all[XTC_SPAN_NAMES_MAX], __ATOMIC_ACQUIRE);
    bool is_overflow = false;
    size_t place;

    if (strlen(text) > XTC_SPAN_NAME_MAX) {
        (void)xtc__fail_with(XTC_E_RANGE, call, "the name is longer than %" PRIu64 " bytes",
                             XTC_SPAN_NAME_MAX, 0);
        return NULL;
    }
    if (name != NULL) {
        xtc__tsan_acquire(name);
        return name;
    }
    kept_lock();
    name = span_names.count > XTC_SPAN_NAMES_MAX ? span_names.all[XTC_SPAN_NAMES_MAX]
                                                 : kept_find(text, &place);
    if (name == NULL && (name = xtc__pages_map(sizeof *name)) != NULL) {
        is_overflow = span_names.count == XTC_SPAN_NAMES_MAX;
        text = is_overflow ? "(other)" : text;
        memcpy(name->text, text, strlen(text));
        xtc__san_keep_reachable(name, sizeof *name);
        xtc__tsan_release(name);
        __atomic_store_n(&span_names.all[span_names.count++], name, __ATOMIC_RELEASE);
        if (kept_find(text, &place) == NULL) {
            __atomic_store_n(&span_names.table[place], name, __ATOMIC_RELEASE);
        }
    }
    kept_unlock();
    if (name == NULL) {
        (void)xtc__mem_fail(call, sizeof *name, ENOMEM);
    } else if (is_overflow) {
        xtc__report("spans have over %d names, and further ones are counted as (other); a name "
                    "should say what kind of request it is, and the id which one",
                    XTC_SPAN_NAMES_MAX);
    }
    return name;
}

struct xtc__span_name *xtc__span_name_for(const char *call, const char *text) {
    size_t place;
    struct xtc__span_name *name = kept_find(text, &place);

    return XTC_LIKELY(name != NULL) ? name : kept_add_name(call, text);
}

/* ---- Keeping the slowest ---- */

static uint64_t kept_count(const struct xtc__span_name *name, unsigned fine_bucket) {
    uint64_t count = 0;

    for (int shard = 0; shard < XTC__SPAN_SHARDS; shard++) {
        count += XTC_PEEK(&name->shards[shard].counts[fine_bucket]);
    }
    return count;
}

static void kept_free(struct xtc__kept_span *kept) {
    if (kept != NULL) {
        xtc__path_clear(&kept->path);
        free(kept);
    }
}

/* Reuses the oldest period for a new one, and moves its spans to `dropped`. It needs the lock. */
static void kept_begin_period(struct xtc__span_name *name, int64_t now_ns,
                              struct xtc__kept_span **dropped) {
    struct xtc__span_period *period =
        &name->periods[name->latest = (name->latest + 1) % XTC__SPAN_PERIODS];

    memcpy(dropped, period->kept, sizeof period->kept);
    memset(period->kept, 0, sizeof period->kept);
    period->began_ns = now_ns;
    for (unsigned bucket = 0; bucket < XTC__SPAN_FINE_BUCKETS; bucket++) {
        period->counts_before[bucket] = kept_count(name, bucket);
    }
    XTC_POKE(&name->period_end_ns, now_ns + KEPT_PERIOD_NS);
}

/*
 * One stall delays many spans alike, and those must not crowd out the span that caused it. So of
 * the spans that overlap and have one cause, only the slowest is kept. Returns its place, or else
 * the last.
 */
static int kept_rival_of(struct xtc__kept_span *const *list, const struct xtc__kept_span *kept) {
    const struct xtc__slow_span *span = &kept->span;
    int at = 0;

    for (; at < XTC__SPAN_KEPT - 1 && list[at] != NULL; at++) {
        const struct xtc__slow_span *other = &list[at]->span;

        if (span->began_ns < other->began_ns + other->duration_ns &&
            other->began_ns < span->began_ns + span->duration_ns &&
            xtc__paths_share_cause(&kept->path, &list[at]->path)) {
            break;
        }
    }
    return at;
}

void xtc__span_name_keep(struct xtc__span_name *name, struct xtc__kept_span *kept) {
    int64_t ended_ns = kept->span.began_ns + kept->span.duration_ns;
    struct xtc__kept_span *dropped[XTC__SPAN_KEPT] = {NULL}, **list;

    kept_lock();
    if (ended_ns >= name->period_end_ns) {
        kept_begin_period(name, ended_ns, dropped);
    }
    list = name->periods[name->latest].kept;
    for (int i = 0, last = kept_rival_of(list, kept); i <= last && kept != NULL; i++) {
        if (list[i] == NULL || list[i]->span.duration_ns < kept->span.duration_ns) {
            struct xtc__kept_span *faster = list[i];

            list[i] = kept;
            kept = faster;
        }
    }
    XTC_POKE(&name->floor_ns,
             list[XTC__SPAN_KEPT - 1] != NULL ? list[XTC__SPAN_KEPT - 1]->span.duration_ns : 0);
    kept_unlock();
    kept_free(kept);
    for (int i = 0; i < XTC__SPAN_KEPT; i++) {
        kept_free(dropped[i]);
    }
}

/* ---- Reading ---- */

/* The middle of the bucket in which `share` of the counts is reached. */
static int64_t kept_quantile(const uint64_t *counts, uint64_t total, double share) {
    const int64_t unit_ns = XTC__SPAN_FIRST_BUCKET_NS / XTC__SPAN_STEPS;
    unsigned bucket = 0, shift;

    for (uint64_t seen = counts[0]; (double)seen < share * (double)total;) {
        seen += counts[++bucket];
    }
    shift = bucket < XTC__SPAN_STEPS ? 0 : bucket / XTC__SPAN_STEPS - 1;
    return ((int64_t)(bucket - shift * XTC__SPAN_STEPS) * unit_ns + unit_ns / 2) << shift;
}

/* Copies the recent periods' spans to `out`, unless that is NULL, and returns how many. */
static size_t kept_summarise(const struct xtc__span_name *name, struct xtc__span_summary *summary,
                             struct xtc__kept_span *out) {
    int64_t now_ns = xtc__real_seam.clock_mono();
    const struct xtc__span_period *oldest = NULL;
    uint64_t recent[XTC__SPAN_FINE_BUCKETS];
    size_t count = 0;

    kept_lock();
    for (const struct xtc__span_period *period = name->periods;
         period < name->periods + XTC__SPAN_PERIODS; period++) {
        if (period->began_ns == 0 || now_ns - period->began_ns > XTC__RECENT_NS + KEPT_PERIOD_NS) {
            continue;
        }
        oldest = oldest == NULL || period->began_ns < oldest->began_ns ? period : oldest;
        for (int i = 0; out != NULL && i < XTC__SPAN_KEPT && period->kept[i] != NULL; i++) {
            memcpy(&out[count], period->kept[i], offsetof(struct xtc__kept_span, path));
            xtc__path_copy(&out[count++].path, &period->kept[i]->path);
        }
    }
    for (unsigned bucket = 0; bucket < XTC__SPAN_FINE_BUCKETS; bucket++) {
        uint64_t total = kept_count(name, bucket);

        summary->counts[bucket / XTC__SPAN_STEPS] += total;
        recent[bucket] = oldest != NULL ? total - oldest->counts_before[bucket] : 0;
        summary->n_recent += recent[bucket];
    }
    summary->recent_for_ns = oldest != NULL ? now_ns - oldest->began_ns : 0;
    kept_unlock();
    for (int shard = 0; shard < XTC__SPAN_SHARDS; shard++) {
        summary->sum_ns += XTC_PEEK(&name->shards[shard].sum_ns);
    }
    summary->median_ns = kept_quantile(recent, summary->n_recent, 0.5);
    summary->p99_ns = kept_quantile(recent, summary->n_recent, 0.99);
    return count;
}

static int kept_by_duration(const void *left, const void *right) {
    int64_t a = ((const struct xtc__kept_span *)left)->span.duration_ns,
            b = ((const struct xtc__kept_span *)right)->span.duration_ns;

    return (a < b) - (a > b);
}

void xtc__spans_read(const struct xtc__record_reader *reader) {
    struct xtc__kept_span *copies =
        reader->slow_span != NULL ? malloc(sizeof *copies * XTC__SPAN_PERIODS * XTC__SPAN_KEPT)
                                  : NULL;
    const struct xtc__span_name *name;

    for (size_t i = 0; i <= XTC_SPAN_NAMES_MAX &&
                       (name = __atomic_load_n(&span_names.all[i], __ATOMIC_ACQUIRE)) != NULL;
         i++) {
        struct xtc__span_summary summary = {.key = (uintptr_t)name->text};
        size_t count = kept_summarise(name, &summary, copies);

        memcpy(summary.name, name->text, sizeof summary.name);
        reader->span_summary(&summary, reader->user);
        if (copies == NULL) {
            continue;
        }
        qsort(copies, count, sizeof *copies, kept_by_duration);
        for (size_t each = 0; each < count; each++) {
            struct xtc__kept_span *kept = &copies[each];

            reader->slow_span(&kept->span, reader->user);
            xtc__path_read(&kept->path, &kept->span, kept->origin, kept->ticks, reader);
            xtc__path_clear(&kept->path);
        }
    }
    free(copies);
}
