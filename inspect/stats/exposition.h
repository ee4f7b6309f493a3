/* All metrics as Prometheus text. */
#ifndef XTC_INSPECT_STATS_EXPOSITION_H
#define XTC_INSPECT_STATS_EXPOSITION_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* Makes all of it first, so that a slow `put` holds no lock. That gives 0 or an errno. */
int xtc__metrics_write(const char *call, int fd, int (*put)(int fd, const void *data, size_t size));

XTC_END_DECLS

#endif
