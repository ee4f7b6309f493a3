/* Checking what a metric is made from, and putting it as the text will have it. */
#ifndef XTC_INSPECT_STATS_NAMES_H
#define XTC_INSPECT_STATS_NAMES_H

#include "inspect/stats/metric.h"

XTC_BEGIN_DECLS

/* Each is from malloc. */
struct xtc__metric_names {
    char *family;
    char *help;
    char *key; /* the family, a space, and the labels in the order of their names */
};

/* Errors are `call`'s. Free the names whatever the result. */
int xtc__metric_names_make(const char *call, const struct xtc__metric_kind *kind, const char *name,
                           const xtc_metric_opts_t *opts, struct xtc__metric_names *out);

XTC_END_DECLS

#endif
