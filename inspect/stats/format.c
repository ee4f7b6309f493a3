#include "inspect/stats/format.h"

#include <inttypes.h>
#include <string.h>
#include <xtc_stats.h>

#include "xtc/base/text.h"

void xtc__format_name(FILE *out, const char *name) {
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

    if (name[0] >= '0' && name[0] <= '9') {
        (void)fputc('_', out);
    }
    for (; *name != '\0'; name++) {
        (void)fputc(strchr(allowed, *name) != NULL ? *name : '_', out);
    }
}

/*
 * Prints `text` with a backslash before each character in `special`. The text is first escaped as
 * for a terminal, which leaves valid UTF-8 with no control characters.
 */
static void format_escaped(FILE *out, const char *text, const char *special) {
    char shown[4 * XTC_METRIC_TEXT_MAX + 1];

    (void)xtc__text_escape(shown, sizeof shown, text);
    for (const char *at = shown; *at != '\0'; at++) {
        if (strchr(special, *at) != NULL) {
            (void)fputc('\\', out);
        }
        (void)fputc(*at, out);
    }
}

void xtc__format_help(FILE *out, const char *text) {
    format_escaped(out, text, "\\");
}

void xtc__format_label(FILE *out, const char *name, const char *value) {
    xtc__format_name(out, name);
    (void)fputs("=\"", out);
    format_escaped(out, value, "\\\"");
    (void)fputc('"', out);
}

void xtc__format_family(FILE *out, const char *name, const char *type, const char *help) {
    (void)fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void xtc__format_sample(FILE *out, const char *name, const char *suffix, const char *labels) {
    bool has_labels = labels[0] != '\0';

    (void)fprintf(out, "%s%s%s%s%s ", name, suffix, has_labels ? "{" : "", labels,
                  has_labels ? "}" : "");
}

void xtc__format_seconds(FILE *out, uint64_t ns) {
    uint64_t fraction = ns % XTC_SEC;
    int n_digits = 9;

    for (; n_digits > 1 && fraction % 10 == 0; n_digits--) {
        fraction /= 10;
    }
    (void)fprintf(out, "%" PRIu64 ".%0*" PRIu64, ns / (uint64_t)XTC_SEC, n_digits, fraction);
}

void xtc__format_histogram(FILE *out, const char *name, const char *labels, const uint64_t *counts,
                           int n_buckets, uint64_t first_ns, uint64_t sum_ns) {
    uint64_t total = 0;

    for (int i = 0; i < n_buckets; i++) {
        total += counts[i];
        (void)fprintf(out, "%s_bucket{%s%sle=\"", name, labels, labels[0] != '\0' ? "," : "");
        if (i < n_buckets - 1) {
            xtc__format_seconds(out, first_ns << i);
        } else {
            (void)fputs("+Inf", out);
        }
        (void)fprintf(out, "\"} %" PRIu64 "\n", total);
    }
    xtc__format_sample(out, name, "_sum", labels);
    xtc__format_seconds(out, sum_ns);
    (void)fputc('\n', out);
    xtc__format_sample(out, name, "_count", labels);
    (void)fprintf(out, "%" PRIu64 "\n", total);
}
