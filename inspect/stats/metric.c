/*
 * The table of all metrics. One hash table has both the families and the metrics in them. Their
 * keys cannot collide, because only a metric's key contains a space.
 */
#include "inspect/stats/metric.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/stats/format.h"
#include "inspect/stats/names.h"
#include "xtc/base/check.h"
#include "xtc/base/error.h"
#include "xtc/base/fork.h"
#include "xtc/mem/cache.h"

static struct {
    pthread_mutex_t mutex; /* protects the other fields */
    struct xtc__list families;
    struct xtc__metric **buckets;
    size_t n_buckets; /* a power of two, or 0 */
    size_t count;
} metrics = {.mutex = PTHREAD_MUTEX_INITIALIZER, .families = XTC_LIST_INIT(metrics.families)};

static void metrics_fork(enum xtc__fork_phase phase) {
    (void)(phase == XTC__FORK_PREPARE ? pthread_mutex_lock : pthread_mutex_unlock)(&metrics.mutex);
}

static void metrics_lock(void) {
    xtc__fork_register(XTC__FORK_METRICS, metrics_fork);
    (void)pthread_mutex_lock(&metrics.mutex);
}

/*
 * Finds the entry whose key is `head` followed by `tail`. Returns the link that points to it, or
 * the NULL link where it would go. The caller holds the mutex.
 */
static struct xtc__metric **metrics_find(const char *head, size_t head_bytes, const char *tail) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    struct xtc__metric **link;

    for (size_t i = 0, bytes = head_bytes + strlen(tail); i < bytes; i++) {
        hash = (hash ^ (uint8_t)(i < head_bytes ? head[i] : tail[i - head_bytes])) *
               UINT64_C(0x100000001b3);
    }
    XTC_ASSERT(metrics.n_buckets != 0 && (metrics.n_buckets & (metrics.n_buckets - 1)) == 0);
    link = &metrics.buckets[(hash ^ hash >> 32) & (metrics.n_buckets - 1)];
    while (*link != NULL && (strncmp((*link)->key, head, head_bytes) != 0 ||
                             strcmp((*link)->key + head_bytes, tail) != 0)) {
        link = &(*link)->next_in_bucket;
    }
    return link;
}

static struct xtc__metric **metrics_link_of(const char *key) {
    return metrics_find(key, strlen(key), "");
}

/*
 * Grows the table if two more entries would overfill it. If memory runs out, the old table will do,
 * so it returns false only if there is no table at all.
 */
static bool metrics_grow(void) {
    struct xtc__metric **old = metrics.buckets;
    size_t n_old = metrics.n_buckets;
    size_t n_new = n_old != 0 ? 2 * n_old : 64;
    struct xtc__metric **buckets =
        metrics.count + 2 > n_old ? calloc(n_new, sizeof *buckets) : NULL;

    if (buckets == NULL) {
        return n_old != 0;
    }
    metrics.buckets = buckets;
    metrics.n_buckets = n_new;
    for (size_t i = 0; i < n_old; i++) {
        for (struct xtc__metric *metric = old[i], *next; metric != NULL; metric = next) {
            next = metric->next_in_bucket;
            metric->next_in_bucket = NULL;
            *metrics_link_of(metric->key) = metric;
        }
    }
    free(old);
    return true;
}

/*
 * A histogram called NAME has the samples NAME_bucket, NAME_sum and NAME_count. This returns
 * whether a new family would make one of those names equal to the name of a family.
 */
static bool metrics_samples_clash(const struct xtc__metric_kind *kind, const char *name) {
    static const char *const suffixes[] = {"_bucket", "_sum", "_count"};
    size_t length = strlen(name);

    for (size_t i = 0; i < sizeof suffixes / sizeof suffixes[0]; i++) {
        size_t stem = length > strlen(suffixes[i]) ? length - strlen(suffixes[i]) : 0;
        const struct xtc__metric *shorter =
            strcmp(name + stem, suffixes[i]) == 0 ? *metrics_find(name, stem, "") : NULL;

        if ((shorter != NULL && strcmp(shorter->kind->type, "histogram") == 0) ||
            (strcmp(kind->type, "histogram") == 0 &&
             *metrics_find(name, length, suffixes[i]) != NULL)) {
            return true;
        }
    }
    return false;
}

static void metrics_insert(struct xtc__metric *entry, char **key, struct xtc__list *list) {
    entry->key = *key;
    *key = NULL;
    *metrics_link_of(entry->key) = entry;
    xtc__list_append(list, &entry->link);
    metrics.count++;
}

/*
 * Adds a metric, and its family if that is new. The caller holds the mutex. It takes ownership of
 * the strings in `names` that it keeps, and sets those to NULL. It sets no last error.
 */
static int metrics_add(struct xtc__metric *metric, struct xtc__metric_names *names) {
    struct xtc__metric *family;

    if (!metrics_grow()) {
        return XTC_E_NOMEM;
    }
    family = *metrics_link_of(names->family);
    if (family != NULL ? family->kind != metric->kind || *metrics_link_of(names->key) != NULL
                       : metrics_samples_clash(metric->kind, names->family)) {
        return XTC_E_INVAL;
    }
    if (family == NULL) {
        if ((family = calloc(1, sizeof *family)) == NULL) {
            return XTC_E_NOMEM;
        }
        family->kind = metric->kind;
        family->help = names->help;
        names->help = NULL;
        xtc__list_init(&family->members);
        metrics_insert(family, &names->family, &metrics.families);
    }
    metric->family = family;
    metrics_insert(metric, &names->key, &family->members);
    return XTC_OK;
}

/*
 * The metric comes from the C library and not the memory account, so that a program that has
 * reached its memory cap can still make metrics.
 */
static int metrics_make(const char *call, const struct xtc__metric_kind *kind,
                        struct xtc__metric_names *names, struct xtc__metric **out) {
    size_t bytes = (kind->bytes + XTC_CACHE_LINE - 1) / XTC_CACHE_LINE * XTC_CACHE_LINE;
    struct xtc__metric *metric = aligned_alloc(XTC_CACHE_LINE, bytes);
    int rc = XTC_E_NOMEM;

    if (metric != NULL) {
        memset(metric, 0, bytes);
        metric->kind = kind;
        metrics_lock();
        rc = metrics_add(metric, names);
        (void)pthread_mutex_unlock(&metrics.mutex);
    }
    if (rc == XTC_OK) {
        *out = metric;
        return XTC_OK;
    }
    free(metric);
    return rc == XTC_E_NOMEM
               ? xtc__mem_fail(call, bytes, ENOMEM)
               : xtc__fail_now(rc, 0, call, "%s clashes with a metric that exists", names->family);
}

int xtc__metric_create(const char *call, const struct xtc__metric_kind *kind, const char *name,
                       const xtc_metric_opts_t *opts, void *out) {
    static const xtc_metric_opts_t defaults;
    struct xtc__metric *metric = NULL;
    struct xtc__metric_names names;
    int rc;

    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, call, "the output is NULL");
    }
    xtc__runtime_enter();
    rc = xtc__metric_names_make(call, kind, name, opts != NULL ? opts : &defaults, &names);
    rc = rc == XTC_OK ? metrics_make(call, kind, &names, &metric) : rc;
    memcpy(out, &metric, sizeof metric);
    free(names.family);
    free(names.help);
    free(names.key);
    return rc;
}

static void metrics_remove(struct xtc__metric *entry) {
    XTC_ASSERT(*metrics_link_of(entry->key) == entry);
    *metrics_link_of(entry->key) = entry->next_in_bucket;
    xtc__list_remove(&entry->link);
    metrics.count--;
    free(entry->key);
    free(entry->help);
    free(entry);
}

void xtc__metric_destroy(void *metric) {
    struct xtc__metric *family = metric != NULL ? ((struct xtc__metric *)metric)->family : NULL;

    if (family != NULL) {
        metrics_lock();
        metrics_remove(metric);
        if (xtc__list_empty(&family->members)) {
            metrics_remove(family);
        }
        (void)pthread_mutex_unlock(&metrics.mutex);
    }
}

const char *xtc__metric_labels(const struct xtc__metric *metric) {
    return strchr(metric->key, ' ') + 1;
}

void xtc__metrics_print(FILE *out) {
    metrics_lock();
    XTC_LIST_EACH(node, &metrics.families) {
        struct xtc__metric *family = XTC_CONTAINER_OF(node, struct xtc__metric, link);

        xtc__format_family(out, family->key, family->kind->type, family->help);
        XTC_LIST_EACH(member, &family->members) {
            family->kind->print(out, XTC_CONTAINER_OF(member, struct xtc__metric, link));
        }
    }
    (void)pthread_mutex_unlock(&metrics.mutex);
}
