/*
 * A family's samples must stand together, and no two may have the same labels. The records come in
 * another order, and some differ only in what the labels leave out. So the samples are collected,
 * sorted and merged.
 */
#include "inspect/stats/remembered.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/history/history.h"
#include "inspect/span/span.h"
#include "inspect/stats/format.h"
#include "xtc/sched/wait_kinds.h"

/* A lock or a channel that has cost less than this gets no series, as such may come and go. */
#define REMEMBERED_WAIT_MIN_NS (10 * XTC_MS)

enum remembered_family {
    FAMILY_RESIDENT,
    FAMILY_DESCRIPTORS,
    FAMILY_DESCRIPTOR_LIMIT,
    FAMILY_THROTTLED,
    FAMILY_PAUSED,
    FAMILY_LIVE,
    FAMILY_SPAWNS,
    FAMILY_EXITS,
    FAMILY_OLDEST,
    FAMILY_STACK_USED,
    FAMILY_STACK,
    FAMILY_CRASHES,
    FAMILY_EXIT_REASON,
    FAMILY_RESTARTS,
    FAMILY_GIVE_UPS,
    FAMILY_LONG_TURNS,
    FAMILY_LONG_TURN_TIME,
    FAMILY_BLOCKED,
    FAMILY_SPINNING,
    FAMILY_EMPTY_POLLS,
    FAMILY_REFUSED,
    FAMILY_WAITS,
    FAMILY_WAIT_TIME,
    FAMILY_HOLDS,
    FAMILY_HOLD_TIME,
};

/* A name that ends in _total is a counter's, and any other a gauge's. */
static const struct {
    const char *name, *help;
} remembered_families[] = {
    [FAMILY_RESIDENT] = {"xtc_memory_resident_bytes", "The program's memory that is resident."},
    [FAMILY_DESCRIPTORS] = {"xtc_descriptors", "Open descriptors."},
    [FAMILY_DESCRIPTOR_LIMIT] = {"xtc_descriptors_max", "The limit on open descriptors."},
    [FAMILY_THROTTLED] = {"xtc_cpu_throttled_seconds_total", "Time stopped by a CPU quota."},
    [FAMILY_PAUSED] = {"xtc_paused_seconds_total", "Time for which the whole program stood still."},
    [FAMILY_LIVE] = {"xtc_site_tasks", "Live tasks of a spawn site."},
    [FAMILY_SPAWNS] = {"xtc_site_spawns_total", "Processes that it has spawned."},
    [FAMILY_EXITS] = {"xtc_site_exits_total", "Those that have ended."},
    [FAMILY_OLDEST] = {"xtc_site_oldest_seconds", "The age of its oldest task."},
    [FAMILY_STACK_USED] = {"xtc_site_stack_used_bytes",
                           "The high-water mark of its tasks' stacks."},
    [FAMILY_STACK] = {"xtc_site_stack_bytes", "The size of that stack."},
    [FAMILY_CRASHES] = {"xtc_site_crashes_total", "Abnormal exits."},
    [FAMILY_EXIT_REASON] = {"xtc_site_last_crash_reason", "The reason of the latest of those."},
    [FAMILY_RESTARTS] = {"xtc_restarts_total", "Restarts of a supervisor's child."},
    [FAMILY_GIVE_UPS] = {"xtc_give_ups_total", "Times that a supervisor gave up on it."},
    [FAMILY_LONG_TURNS] = {"xtc_long_turns_total", "Turns that held a loop for 10 ms or more."},
    [FAMILY_LONG_TURN_TIME] = {"xtc_long_turn_seconds_total", "Their time."},
    [FAMILY_BLOCKED] = {"xtc_blocked_seconds_total",
                        "Time for which a task blocked its loop, sampled."},
    [FAMILY_SPINNING] = {"xtc_spinning_seconds_total", "Time for which it only yielded, sampled."},
    [FAMILY_EMPTY_POLLS] = {"xtc_empty_polls_total",
                            "Calls that timed out, or found nothing again."},
    [FAMILY_REFUSED] = {"xtc_refused_sends_total", "Sends that failed."},
    [FAMILY_WAITS] = {"xtc_contended_waits_total",
                      "Waits for a lock, a pool or room in a channel."},
    [FAMILY_WAIT_TIME] = {"xtc_contended_wait_seconds_total", "Their time."},
    [FAMILY_HOLDS] = {"xtc_contended_holds_total", "Holds of it that others waited for."},
    [FAMILY_HOLD_TIME] = {"xtc_contended_hold_seconds_total", "Their time."},
};

struct remembered_sample {
    enum remembered_family family;
    char *labels;
    int64_t value;
};

struct remembered {
    FILE *out;
    bool has_failed, has_spans;
    struct remembered_sample *samples;
    size_t count, cap;
    struct remembered_site {
        char name[sizeof((struct xtc__site *)NULL)->name];
        char where[sizeof((struct xtc__site *)NULL)->where];
    } * sites; /* by index */
    size_t n_sites;
};

/* Returns the text of some labels, from malloc(), or NULL. `pairs` has names and values, and then
 * NULL. */
static char *remembered_labels(const char *const *pairs) {
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    for (const char *const *pair = pairs; out != NULL && *pair != NULL; pair += 2) {
        (void)fputs(pair != pairs ? "," : "", out);
        xtc__format_label(out, pair[0], pair[1]);
    }
    if (out == NULL || (ferror(out) | fclose(out)) != 0) {
        free(text);
        return NULL;
    }
    return text;
}

static void remembered_add(struct remembered *all, enum remembered_family family,
                           const char *const *pairs, int64_t value) {
    struct remembered_sample *grown = all->samples;
    char *labels = remembered_labels(pairs);

    if (all->count == all->cap &&
        (grown = realloc(grown, (2 * all->cap + 64) * sizeof *grown)) != NULL) {
        all->samples = grown;
        all->cap = 2 * all->cap + 64;
    }
    if (labels == NULL || grown == NULL) {
        all->has_failed = true;
        free(labels);
    } else {
        all->samples[all->count++] = (struct remembered_sample){family, labels, value};
    }
}

static void remembered_add_latest(struct remembered *all, enum remembered_family family,
                                  const struct xtc__series *series) {
    if (series->seconds.count != 0) {
        remembered_add(all, family, (const char *[]){NULL},
                       (int64_t)series->seconds.at[series->seconds.count - 1]);
    }
}

static void remembered_add_overview(struct xtc__overview *overview, void *all) {
    remembered_add_latest(all, FAMILY_RESIDENT, &overview->resident_bytes);
    remembered_add_latest(all, FAMILY_THROTTLED, &overview->throttled_ns);
    if (overview->knows_threads) {
        remembered_add_latest(all, FAMILY_DESCRIPTORS, &overview->n_descriptors);
        remembered_add(all, FAMILY_DESCRIPTOR_LIMIT, (const char *[]){NULL},
                       (int64_t)overview->descriptor_limit);
    }
}

static void remembered_add_site(struct xtc__site *site, void *user) {
    const char *const labels[] = {"name", site->name, "site", site->where, NULL};
    struct remembered *all = user;
    struct remembered_site *sites = realloc(all->sites, ((size_t)site->index + 1) * sizeof *sites);

    if (sites == NULL) {
        all->has_failed = true;
        return;
    }
    for (all->sites = sites; all->n_sites <= (size_t)site->index; all->n_sites++) {
        sites[all->n_sites] = (struct remembered_site){"", ""};
    }
    memcpy(sites[site->index].name, site->name, sizeof site->name);
    memcpy(sites[site->index].where, site->where, sizeof site->where);
    remembered_add(all, FAMILY_LIVE, labels, (int64_t)site->n_live);
    remembered_add(all, FAMILY_SPAWNS, labels, (int64_t)site->n_spawns);
    remembered_add(all, FAMILY_EXITS, labels, (int64_t)site->n_exits);
    remembered_add(all, FAMILY_OLDEST, labels, site->oldest_age_ns);
    remembered_add(all, FAMILY_STACK_USED, labels, (int64_t)site->stack_used_bytes);
    remembered_add(all, FAMILY_STACK, labels, (int64_t)site->stack_bytes);
}

static void remembered_add_contention(struct remembered *all, const struct xtc__tally *tally) {
    bool is_wait = tally->key.kind == XTC__TALLY_WAIT;
    char address[24];
    const char *const labels[] = {"kind", xtc__wait_kinds[tally->key.code].word, "object",
                                  tally->label[0] != '\0' ? tally->label : address, NULL};

    (void)snprintf(address, sizeof address, "%#" PRIx64, tally->key.object);
    if (tally->total.ns >= REMEMBERED_WAIT_MIN_NS) {
        remembered_add(all, is_wait ? FAMILY_WAITS : FAMILY_HOLDS, labels,
                       (int64_t)tally->total.count);
        remembered_add(all, is_wait ? FAMILY_WAIT_TIME : FAMILY_HOLD_TIME, labels, tally->total.ns);
    }
}

static void remembered_add_tally(struct xtc__tally *tally, void *user) {
    static const struct remembered_site no_site;
    struct remembered *all = user;
    const struct remembered_site *site =
        tally->key.site < all->n_sites ? &all->sites[tally->key.site] : &no_site;
    const char *labels[] = {"name",       site->name, "site", site->where, "call",
                            tally->label, NULL,       NULL,   NULL};
    const char *const of_site[] = {"name", site->name, "site", site->where, NULL};
    int64_t count = (int64_t)tally->total.count;

    switch (tally->key.kind) {
    case XTC__TALLY_BLOCKED:
        remembered_add(all, FAMILY_BLOCKED, labels, tally->total.ns);
        break;
    case XTC__TALLY_LONG_BLOCK:
    case XTC__TALLY_LONG_RUN:
        labels[4] = "mostly";
        labels[5] = tally->key.kind == XTC__TALLY_LONG_RUN ? "computing" : "blocked";
        remembered_add(all, FAMILY_LONG_TURNS, labels, count);
        remembered_add(all, FAMILY_LONG_TURN_TIME, labels, tally->total.ns);
        break;
    case XTC__TALLY_SPIN:
        remembered_add(all, FAMILY_SPINNING, of_site, tally->total.ns);
        break;
    case XTC__TALLY_PAUSE:
        remembered_add(all, FAMILY_PAUSED, (const char *[]){NULL}, tally->total.ns);
        break;
    case XTC__TALLY_EMPTY_POLL:
        remembered_add(all, FAMILY_EMPTY_POLLS, labels, count);
        break;
    case XTC__TALLY_REFUSED:
        labels[6] = "receiver";
        labels[7] = tally->key.code == XTC_E_AGAIN ? "full" : "gone";
        remembered_add(all, FAMILY_REFUSED, labels, count);
        break;
    case XTC__TALLY_CRASH:
        remembered_add(all, FAMILY_CRASHES, of_site, count);
        remembered_add(all, FAMILY_EXIT_REASON, of_site, tally->reason);
        break;
    case XTC__TALLY_RESTART:
        remembered_add(all, tally->key.code != 0 ? FAMILY_GIVE_UPS : FAMILY_RESTARTS,
                       (const char *[]){"child", tally->label, NULL}, count);
        break;
    default:
        remembered_add_contention(all, tally);
    }
}

static int remembered_order(const void *left, const void *right) {
    const struct remembered_sample *a = left, *b = right;

    return a->family != b->family ? (int)a->family - (int)b->family : strcmp(a->labels, b->labels);
}

static void remembered_print_samples(struct remembered *all) {
    const struct remembered_sample *end = all->samples + all->count;
    int last_family = -1;

    qsort(all->samples, all->count, sizeof *all->samples, remembered_order);
    for (const struct remembered_sample *first = all->samples, *next = first; first < end;
         first = next) {
        const char *name = remembered_families[first->family].name;
        int64_t sum = 0;

        for (; next < end && remembered_order(first, next) == 0; next++) {
            sum += next->value;
        }
        if ((int)first->family != last_family) {
            xtc__format_family(all->out, name, strstr(name, "_total") != NULL ? "counter" : "gauge",
                               remembered_families[first->family].help);
        }
        last_family = (int)first->family;
        xtc__format_sample(all->out, name, "", first->labels);
        if (strstr(name, "_seconds") != NULL) {
            xtc__format_seconds(all->out, (uint64_t)sum);
            (void)fputc('\n', all->out);
        } else {
            (void)fprintf(all->out, "%" PRId64 "\n", sum);
        }
    }
}

static void remembered_print_span(struct xtc__span_summary *summary, void *user) {
    static const char name[] = "xtc_span_seconds";
    char *labels = remembered_labels((const char *[]){"span", summary->name, NULL});
    struct remembered *all = user;

    if (!all->has_spans) {
        xtc__format_family(all->out, name, "histogram", "From a span's begin to its end.");
    }
    all->has_spans = true;
    all->has_failed |= labels == NULL;
    if (labels != NULL) {
        xtc__format_histogram(all->out, name, labels, summary->counts, XTC__SPAN_BUCKETS,
                              XTC__SPAN_FIRST_BUCKET_NS, summary->sum_ns);
    }
    free(labels);
}

bool xtc__remembered_print(FILE *out) {
    struct remembered all = {.out = out};
    const struct xtc__record_reader reader = {.overview = remembered_add_overview,
                                              .site = remembered_add_site,
                                              .tally = remembered_add_tally,
                                              .span_summary = remembered_print_span,
                                              .user = &all};

    if (xtc__history_read(&reader) && all.count != 0) {
        remembered_print_samples(&all);
    }
    xtc__spans_read(&reader);
    for (size_t i = 0; i < all.count; i++) {
        free(all.samples[i].labels);
    }
    free(all.samples);
    free(all.sites);
    return !all.has_failed;
}
