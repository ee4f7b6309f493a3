/* One-line reports to the program's xtc_set_report_fn(), or to stderr. */
#ifndef XTC_BASE_REPORT_H
#define XTC_BASE_REPORT_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* The line is escaped, so it may hold users' text. No lock may be held. */
XTC_PRINTF(1, 2) void xtc__report(const char *format, ...);

/*
 * The same past the rate limit, for what the program has asked to be told in full. It waits for a
 * slow stderr as a flush does, so an abort() may follow.
 */
XTC_PRINTF(1, 2) void xtc__report_always(const char *format, ...);

/* A short line for a crash, escaped and always to stderr. Safe in a signal handler. */
void xtc__report_to_stderr(const char *text);

/* A short line of a simulation's trace, likewise. It waits for the reader, so none is dropped. */
void xtc__report_trace(const char *text);

/* Says how many lines the rate limit has left out, if any, and then calls xtc__stderr_flush(). */
void xtc__report_flush(void);

XTC_END_DECLS

#endif
