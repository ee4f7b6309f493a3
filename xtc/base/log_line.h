/* The form of a line of the log, which reports share if that is JSON. Safe in a signal handler. */
#ifndef XTC_BASE_LOG_LINE_H
#define XTC_BASE_LOG_LINE_H

#include <xtc_log.h>

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

struct xtc__log_entry {
    int64_t time_ns; /* since 1970 */
    xtc_log_level_t level;
    uint64_t pid; /* 0 outside a process, and `name` is then ignored */
    const char *name;
    const char *message;
    uint64_t span_id; /* 0 outside a span */
};

/* A line needs this much room, and the escaped name and message. */
enum { XTC__LOG_FRAME_BYTES = 168, XTC__LOG_BYTES_PER_ESCAPE = 6 };

extern XTC_HIDDEN bool xtc__log_is_json; /* atomic */

/*
 * Writes a line with a NUL and no newline, and returns its length. `cap` must be more than
 * XTC__LOG_FRAME_BYTES. If the name or the message had to be cut, it sets `*is_cut`.
 */
size_t xtc__log_line(char *out, size_t cap, const struct xtc__log_entry *entry, bool *is_cut);

/* Writes the line of a report in the same way: "xtc: " and the escaped text, or that as JSON. */
size_t xtc__report_line(char *out, size_t cap, const char *text);

XTC_END_DECLS

#endif
