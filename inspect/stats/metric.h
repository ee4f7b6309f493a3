/* What the three kinds of metric share, and the register of them. */
#ifndef XTC_INSPECT_STATS_METRIC_H
#define XTC_INSPECT_STATS_METRIC_H

#include <stdio.h>
#include <xtc_stats.h>

#include "platforms/compiler.h"
#include "platforms/list.h"

XTC_BEGIN_DECLS

struct xtc__metric;

struct xtc__metric_kind {
    const char *type;   /* as Prometheus calls it */
    const char *suffix; /* that its names end in */
    size_t bytes;       /* of the whole record, which starts with an xtc__metric */
    void (*print)(FILE *out, const struct xtc__metric *metric);
};

/* A family, or a member of one. Under the register's mutex. */
struct xtc__metric {
    struct xtc__metric *next_in_bucket;
    struct xtc__list link;    /* among the families, or its family's members */
    struct xtc__list members; /* of a family */
    struct xtc__metric *family;
    const struct xtc__metric_kind *kind;
    char *key;  /* a family's name; a member's name, a space and its labels */
    char *help; /* of a family */
};

/* A zeroed record of that kind, aligned to a cache line, in the register. Errors are `call`'s. */
int xtc__metric_create(const char *call, const struct xtc__metric_kind *kind, const char *name,
                       const xtc_metric_opts_t *opts, void *out);
void xtc__metric_destroy(void *metric);

/* For its kind's `print`: `a="b",c="d"`, or nothing. */
const char *xtc__metric_labels(const struct xtc__metric *metric);

void xtc__metrics_print(FILE *out);

XTC_END_DECLS

#endif
