#include "inspect/stats/names.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/stats/format.h"
#include "xtc/base/error.h"
#include "xtc/mem/cache.h"

static bool names_is_too_long(const char *text) {
    return text != NULL && strnlen(text, XTC_METRIC_TEXT_MAX + 1) > XTC_METRIC_TEXT_MAX;
}

static int names_check(const char *call, const char *name, const xtc_metric_opts_t *opts) {
    bool is_too_long = names_is_too_long(name) || names_is_too_long(opts->help);

    if (name == NULL || name[0] == '\0') {
        return xtc__fail(XTC_E_INVAL, call, "the name is NULL or empty");
    }
    if (!XTC_RESERVED_IS_ZEROED(opts)) {
        return xtc__fail_reserved(call);
    }
    if (opts->n_labels < 0 || (opts->n_labels != 0 && opts->labels == NULL)) {
        return xtc__fail(XTC_E_INVAL, call, "the labels are NULL, or their number negative");
    }
    for (int i = 0; i < opts->n_labels && i < XTC_METRIC_LABELS_MAX; i++) {
        const xtc_metric_label_t *label = &opts->labels[i];

        if (label->name == NULL || label->name[0] == '\0' || label->value == NULL) {
            return xtc__fail(XTC_E_INVAL, call, "a label has no name, or a NULL value");
        }
        is_too_long =
            is_too_long || names_is_too_long(label->name) || names_is_too_long(label->value);
    }
    if (is_too_long || opts->n_labels > XTC_METRIC_LABELS_MAX) {
        return xtc__fail_with(XTC_E_RANGE, call,
                              "a metric has at most %" PRIu64 " labels, and texts of %" PRIu64
                              " bytes",
                              XTC_METRIC_LABELS_MAX, XTC_METRIC_TEXT_MAX);
    }
    return XTC_OK;
}

/*
 * A string that is built by writing to a stream. names_close() returns it, or NULL if memory ran
 * out.
 */
struct names_text {
    FILE *stream;
    char *text;
    size_t size;
};

static bool names_open(struct names_text *text) {
    text->text = NULL;
    text->stream = open_memstream(&text->text, &text->size);
    return text->stream != NULL;
}

static char *names_close(struct names_text *text) {
    bool has_failed = text->stream == NULL || ferror(text->stream) != 0;

    if ((text->stream != NULL && fclose(text->stream) != 0) || has_failed) {
        free(text->text);
        return NULL;
    }
    return text->text;
}

static bool names_ends_in(const char *text, size_t length, const char *suffix) {
    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

static char *names_make_family(const struct xtc__metric_kind *kind, const char *name) {
    struct names_text plain, whole;

    if (names_open(&plain)) {
        xtc__format_name(plain.stream, name);
    }
    if (names_close(&plain) == NULL) {
        return NULL;
    }
    if (strcmp(kind->suffix, "_seconds") == 0 && names_ends_in(plain.text, plain.size, "_ns")) {
        plain.text[plain.size -= strlen("_ns")] = '\0';
    }
    if (names_open(&whole)) {
        (void)fprintf(whole.stream, "%s%s", plain.text,
                      names_ends_in(plain.text, plain.size, kind->suffix) ? "" : kind->suffix);
    }
    free(plain.text);
    return names_close(&whole);
}

static int names_compare_labels(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Makes `out->key` from the family's name and `labels`, each of which is `name="value"`. */
static int names_join(const char *call, char **labels, int count, struct xtc__metric_names *out) {
    struct names_text key;

    qsort(labels, (size_t)count, sizeof *labels, names_compare_labels);
    for (int i = 0; i < count; i++) {
        size_t length = strcspn(labels[i], "=");

        if ((i != 0 && strncmp(labels[i - 1], labels[i], length + 1) == 0) ||
            strncmp(labels[i], "le=", 3) == 0 || strncmp(labels[i], "__", 2) == 0) {
            return xtc__fail_now(XTC_E_INVAL, 0, call,
                                 "the label %.*s comes twice, or is Prometheus's own", (int)length,
                                 labels[i]);
        }
    }
    if (names_open(&key)) {
        (void)fprintf(key.stream, "%s ", out->family);
        for (int i = 0; i < count; i++) {
            (void)fprintf(key.stream, "%s%s", i != 0 ? "," : "", labels[i]);
        }
    }
    out->key = names_close(&key);
    return out->key != NULL ? XTC_OK : XTC_E_NOMEM;
}

static int names_make_key(const char *call, const xtc_metric_opts_t *opts,
                          struct xtc__metric_names *out) {
    char *labels[XTC_METRIC_LABELS_MAX] = {NULL};
    int rc = XTC_OK, count = 0;

    for (int i = 0; i < opts->n_labels; i++) {
        struct names_text label;

        /* Prometheus treats a label with an empty value as absent. */
        if (opts->labels[i].value[0] == '\0') {
            continue;
        }
        if (names_open(&label)) {
            xtc__format_label(label.stream, opts->labels[i].name, opts->labels[i].value);
        }
        rc = (labels[count++] = names_close(&label)) != NULL ? rc : XTC_E_NOMEM;
    }
    rc = rc == XTC_OK ? names_join(call, labels, count, out) : rc;
    for (int i = 0; i < count; i++) {
        free(labels[i]);
    }
    return rc;
}

int xtc__metric_names_make(const char *call, const struct xtc__metric_kind *kind, const char *name,
                           const xtc_metric_opts_t *opts, struct xtc__metric_names *out) {
    static const char *const ours[] = {"xtc_loop_", "xtc_mailbox_", "xtc_memory_", "xtc_pool_",
                                       "xtc_runtime_"};
    struct names_text help;
    int rc = names_check(call, name, opts);

    *out = (struct xtc__metric_names){NULL, NULL, NULL};
    if (rc != XTC_OK) {
        return rc;
    }
    out->family = names_make_family(kind, name);
    if (out->family == NULL) {
        return xtc__mem_fail(call, strlen(name), ENOMEM);
    }
    for (size_t i = 0; i < sizeof ours / sizeof ours[0]; i++) {
        if (strncmp(out->family, ours[i], strlen(ours[i])) == 0) {
            return xtc__fail_now(XTC_E_INVAL, 0, call, "names that start with %s are the runtime's",
                                 ours[i]);
        }
    }
    if (names_open(&help)) {
        bool has_help = opts->help != NULL && opts->help[strspn(opts->help, " ")] != '\0';

        xtc__format_help(help.stream, has_help ? opts->help : out->family);
    }
    out->help = names_close(&help);
    rc = out->help != NULL ? names_make_key(call, opts, out) : XTC_E_NOMEM;
    return rc == XTC_E_NOMEM ? xtc__mem_fail(call, strlen(name), ENOMEM) : rc;
}
