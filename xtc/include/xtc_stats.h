/*
 * Counters, gauges and histograms for the program, and Prometheus text that has the runtime's own
 * figures too. Updates take no lock and come from any thread. With a NULL handle they do nothing,
 * and reads give 0. Destroy a metric only once nobody else uses it.
 *
 * In the text, each character of a name or a label's name that Prometheus does not allow becomes
 * "_". A counter's name gains "_total" and a histogram's "_seconds", unless it ends so; a
 * histogram's "_ns" is dropped.
 */
#ifndef XTC_STATS_H
#define XTC_STATS_H

#include <xtc_base.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct xtc_counter xtc_counter_t;
typedef struct xtc_gauge xtc_gauge_t;
typedef struct xtc_hist xtc_hist_t;

#define XTC_METRIC_TEXT_MAX 1024 /* bytes, of a name, a help text or a label's value */
#define XTC_METRIC_LABELS_MAX 32

typedef struct xtc_metric_label {
    const char *name;
    const char *value;
} xtc_metric_label_t;

/* All of it is copied. Metrics with one name and different labels are a family. */
typedef struct xtc_metric_opts {
    const char *help; /* the family has that of its first member; NULL is the name */
    const xtc_metric_label_t *labels;
    int n_labels;
    uint64_t reserved[5];
} xtc_metric_opts_t;

/*
 * Each create gives XTC_E_INVAL if its text would clash: with a live metric of that name and those
 * labels, with a family of another kind, or with the runtime's names, which start with xtc_loop_,
 * xtc_mailbox_, xtc_memory_, xtc_pool_ or xtc_runtime_. XTC_E_RANGE past the limits above.
 */
XTC_API int xtc_counter_create(const char *name, xtc_counter_t **out);
XTC_API int xtc_counter_create_ex(const char *name, const xtc_metric_opts_t *opts,
                                  xtc_counter_t **out);
XTC_API void xtc_counter_inc(xtc_counter_t *counter);
XTC_API void xtc_counter_add(xtc_counter_t *counter, uint64_t amount);
XTC_API uint64_t xtc_counter_read(const xtc_counter_t *counter);
XTC_API void xtc_counter_destroy(xtc_counter_t *counter);

XTC_API int xtc_gauge_create(const char *name, xtc_gauge_t **out);
XTC_API int xtc_gauge_create_ex(const char *name, const xtc_metric_opts_t *opts, xtc_gauge_t **out);
XTC_API void xtc_gauge_set(xtc_gauge_t *gauge, int64_t value);
XTC_API void xtc_gauge_add(xtc_gauge_t *gauge, int64_t amount);
XTC_API int64_t xtc_gauge_read(const xtc_gauge_t *gauge);
XTC_API void xtc_gauge_destroy(xtc_gauge_t *gauge);

/* A histogram of durations, which takes 60 KiB. One below 0 counts as 0. */
XTC_API int xtc_hist_create(const char *name, xtc_hist_t **out);
XTC_API int xtc_hist_create_ex(const char *name, const xtc_metric_opts_t *opts, xtc_hist_t **out);
XTC_API void xtc_hist_record(xtc_hist_t *hist, int64_t ns);

/* Within 1.6% of the value that has this rank, from 0 to 1, among all that were ever recorded. */
XTC_API int64_t xtc_hist_quantile(const xtc_hist_t *hist, double rank);
XTC_API uint64_t xtc_hist_count(const xtc_hist_t *hist);
XTC_API void xtc_hist_destroy(xtc_hist_t *hist);

/* Blocks the calling thread until all is written. XTC_E_IO if a write fails. */
XTC_API int xtc_metrics_dump_prometheus(int fd);

/* The Content-Type of that text. Prometheus 3 refuses an HTTP answer that has none. */
#define XTC_METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/*
 * The same text, ending in a NUL, for a process that sends it itself. Release it with xtc_free().
 * `size` may be NULL. Both calls read every task, without yielding: 0.1 s for a million.
 */
XTC_API int xtc_metrics_text(char **text, size_t *size);

#ifdef __cplusplus
}
#endif

#endif
