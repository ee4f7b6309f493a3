/* Writes the recorder's events in the Trace Event format, which Perfetto can open. */
#ifndef XTC_INSPECT_TAIL_TIMELINE_H
#define XTC_INSPECT_TAIL_TIMELINE_H

#include "platforms/compiler.h"

/*
 * Writes the timeline to `fd` through `put`. Both functions return 0 or an errno. With `is_crash`,
 * this takes no lock and is safe in a signal handler.
 */
int xtc__timeline_write(int fd, int (*put)(int fd, const void *data, size_t size), bool is_crash);

#endif
