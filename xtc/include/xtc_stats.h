/* Counters, gauges and histograms, and their Prometheus text. */
#ifndef XTC_STATS_H
#define XTC_STATS_H

#include <xtc_base.h>

#ifdef __cplusplus
extern "C" {
#endif

XTC_API int xtc_metrics_dump_prometheus(int fd);

#ifdef __cplusplus
}
#endif

#endif
