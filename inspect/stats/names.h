/* Checks a metric's name, help text and labels, and puts them in their Prometheus form. */
#ifndef XTC_INSPECT_STATS_NAMES_H
#define XTC_INSPECT_STATS_NAMES_H

#include "inspect/stats/metric.h"

/* Each string is from malloc(). */
struct xtc__metric_names {
    char *family;
    char *help;
    char *key; /* the family's name, a space, and the labels sorted by name */
};

/* A failure sets the last error of `call`. The caller frees the strings in `out` even then. */
int xtc__metric_names_make(const char *call, const struct xtc__metric_kind *kind, const char *name,
                           const xtc_metric_opts_t *opts, struct xtc__metric_names *out);

#endif
