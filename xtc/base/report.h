/* One-line reports to the program's xtc_set_report_fn(), or to stderr. */
#ifndef XTC_BASE_REPORT_H
#define XTC_BASE_REPORT_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* The line is escaped, so it may hold users' text. No lock may be held. */
XTC_PRINTF(1, 2) void xtc__report(const char *format, ...);

/* The same past the rate limit, for what the program has asked to be told in full. */
XTC_PRINTF(1, 2) void xtc__report_always(const char *format, ...);

/* A short line straight to stderr, escaped. Safe in a signal handler. */
void xtc__report_to_stderr(const char *text);

/* Says how many lines the rate limit has left out since it last said so, if any. */
void xtc__report_flush(void);

XTC_END_DECLS

#endif
