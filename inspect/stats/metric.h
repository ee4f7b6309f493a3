/*
 * What counters, gauges and histograms have in common, and the table of all metrics. Metrics that
 * have the same name and different labels make up a *family*.
 */
#ifndef XTC_INSPECT_STATS_METRIC_H
#define XTC_INSPECT_STATS_METRIC_H

#include <stdio.h>
#include <xtc_stats.h>

#include "platforms/compiler.h"
#include "platforms/list.h"

struct xtc__metric;

struct xtc__metric_kind {
    const char *type;   /* the type's name in Prometheus */
    const char *suffix; /* what the name of a metric of this kind ends in */
    size_t bytes;       /* the size of its struct, which starts with an xtc__metric */
    void (*print)(FILE *out, const struct xtc__metric *metric);
};

/* An entry in the table: either a family, or a metric in one. The table's mutex protects it. */
struct xtc__metric {
    struct xtc__metric *next_in_bucket;
    struct xtc__list link;    /* in the list of families, or in its family's `members` */
    struct xtc__list members; /* for a family: its metrics */
    struct xtc__metric *family;
    const struct xtc__metric_kind *kind;
    /* A family's key is its name. A metric's key is that name, a space and its labels. */
    char *key;
    char *help; /* for a family only */
};

/*
 * Makes a zeroed metric of that kind, aligned to a cache line, and adds it to the table. `out` is
 * the address of a pointer to the kind's struct. A failure sets the last error of `call`.
 */
int xtc__metric_create(const char *call, const struct xtc__metric_kind *kind, const char *name,
                       const xtc_metric_opts_t *opts, void *out);
void xtc__metric_destroy(void *metric);

/* Returns a metric's labels in the form `a="b",c="d"`, or an empty string if it has none. */
const char *xtc__metric_labels(const struct xtc__metric *metric);

void xtc__metrics_print(FILE *out);

#endif
