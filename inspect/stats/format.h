/* Pieces of Prometheus's text format. None depends on the locale. */
#ifndef XTC_INSPECT_STATS_FORMAT_H
#define XTC_INSPECT_STATS_FORMAT_H

#include <stdio.h>

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* Users' text, as a name, as a help text, and as `name="value"`. */
void xtc__format_name(FILE *out, const char *name);
void xtc__format_help(FILE *out, const char *text);
void xtc__format_label(FILE *out, const char *name, const char *value);

/* The lines that open a family. `help` has been through xtc__format_help(), or needs not. */
void xtc__format_family(FILE *out, const char *name, const char *type, const char *help);

/* A sample as far as its value. `labels` may be empty. */
void xtc__format_sample(FILE *out, const char *name, const char *suffix, const char *labels);

void xtc__format_seconds(FILE *out, uint64_t ns);

/* Bucket i of `counts` ends at `first_ns` << i, but for the last, which has no end. */
void xtc__format_histogram(FILE *out, const char *name, const char *labels, const uint64_t *counts,
                           int n_buckets, uint64_t first_ns, uint64_t sum_ns);

XTC_END_DECLS

#endif
