/* Prints the pieces of Prometheus's text format. Nothing here depends on the locale. */
#ifndef XTC_INSPECT_STATS_FORMAT_H
#define XTC_INSPECT_STATS_FORMAT_H

#include <stdio.h>

#include "platforms/compiler.h"

/* These escape a user's text, and print it as a name, a help text or `name="value"`. */
void xtc__format_name(FILE *out, const char *name);
void xtc__format_help(FILE *out, const char *text);
void xtc__format_label(FILE *out, const char *name, const char *value);

/* Prints the HELP and TYPE lines that open a family. `help` must already be escaped. */
void xtc__format_family(FILE *out, const char *name, const char *type, const char *help);

/* Prints a sample's line up to where its value goes. `labels` may be empty. */
void xtc__format_sample(FILE *out, const char *name, const char *suffix, const char *labels);

void xtc__format_seconds(FILE *out, uint64_t ns);

/*
 * Prints a histogram's samples. Bucket i of `counts` ends at `first_ns << i`, except that the last
 * bucket has no upper bound.
 */
void xtc__format_histogram(FILE *out, const char *name, const char *labels, const uint64_t *counts,
                           int n_buckets, uint64_t first_ns, uint64_t sum_ns);

#endif
