/*
 * The log. A line has the time in UTC, the level, the process's name and pid, and the message:
 *
 *   2026-03-01T09:30:00.000125Z INFO  main(281474976710657): listening on port 8080
 *
 * In a span (<xtc_span.h>), " span ID" follows the pid, and JSON has a field "span".
 *
 * Lines go where reports do (xtc_set_report_fn()), with no limit on their rate. Logging never waits
 * for a slow reader: up to 1 MiB of lines is queued, and later ones are dropped and counted. If
 * the queue is full although stderr has room, a caller gives it up to 20 ms to empty first.
 *
 * While nothing is queued, a short line is written before the call returns, unless it is one of a
 * burst below XTC_LOG_WARN. The others are written by a thread, within about a millisecond, and at
 * exit() or a crash.
 *
 * Control characters and invalid UTF-8 are escaped, so text from users cannot forge a line.
 */
#ifndef XTC_LOG_H
#define XTC_LOG_H

#include <stdarg.h>
#include <xtc_base.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum xtc_log_level {
    XTC_LOG_DEBUG = 0,
    XTC_LOG_INFO = 1,
    XTC_LOG_WARN = 2,
    XTC_LOG_ERROR = 3
} xtc_log_level_t;

typedef enum xtc_log_format {
    XTC_LOG_TEXT = 0,
    XTC_LOG_JSON = 1 /* an object on each line: "time", "level", "process", "pid" and "message" */
} xtc_log_format_t;

/* A longer message is cut, and ends in "...". */
#define XTC_LOG_MESSAGE_MAX 65536

/* Logs a message, formatted as by printf(). A newline at its end is left out. It keeps errno. */
XTC_API void xtc_log(xtc_log_level_t level, const char *format, ...) XTC_FORMAT(2, 3);
XTC_API void xtc_vlog(xtc_log_level_t level, const char *format, va_list args) XTC_FORMAT(2, 0);

/*
 * Sets the lowest level that is logged, and the format, which the library's reports then have too.
 * Until these are called, XTC_LOG_LEVEL (debug, info, warn or error) and XTC_LOG_FORMAT (text or
 * json) decide, and the defaults are info and text.
 */
XTC_API int xtc_log_set_level(xtc_log_level_t level);
XTC_API int xtc_log_set_format(xtc_log_format_t format);

/* How many lines, of the log or of reports, have been dropped because stderr was slow. */
XTC_API uint64_t xtc_log_dropped(void);

/* Blocks the thread until the queued lines are written, for at most a second, as before _exit(). */
XTC_API void xtc_log_flush(void);

#ifdef __cplusplus
}
#endif

#endif
