/* Writes all metrics, the runtime's and the program's, as Prometheus text. */
#ifndef XTC_INSPECT_STATS_EXPOSITION_H
#define XTC_INSPECT_STATS_EXPOSITION_H

#include "platforms/compiler.h"

/*
 * Writes the text to `fd` through `put`, which returns 0 or an errno. The whole text is built
 * first, so that no lock is held during a slow write. A failure sets the last error of `call`.
 */
int xtc__metrics_write(const char *call, int fd, int (*put)(int fd, const void *data, size_t size));

#endif
