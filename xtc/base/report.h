/* One-line diagnostics. They go to the function given to xtc_set_report_fn(), or else to stderr. */
#ifndef XTC_BASE_REPORT_H
#define XTC_BASE_REPORT_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/*
 * Reports one line. Control characters are escaped, so the line may contain text from users. Lines
 * that go to stderr are rate-limited. The caller must hold no lock.
 */
XTC_PRINTF(1, 2) void xtc__report(const char *format, ...);

/*
 * Like xtc__report(), but with no rate limit, for output that the program has asked for in full. It
 * then calls xtc__stderr_flush(), so the caller may abort() straight afterwards.
 */
XTC_PRINTF(1, 2) void xtc__report_always(const char *format, ...);

/*
 * Writes a short line about a crash. The line is escaped, and goes to stderr even if the program
 * has set a report function. It is safe in a signal handler.
 */
void xtc__report_to_stderr(const char *text);

/*
 * Writes a short line of a simulation's trace to stderr, escaped. It blocks for as long as stderr
 * is full, so no line is dropped.
 */
void xtc__report_trace(const char *text);

/* Gives a finished line to the program's report function. Returns false if it has none. */
bool xtc__report_to_sink(const char *line);

/* Reports how many lines the rate limit has dropped, if any, and calls xtc__stderr_flush(). */
void xtc__report_flush(void);

XTC_END_DECLS

#endif
