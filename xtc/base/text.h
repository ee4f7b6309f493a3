/*
 * Building lines of output that contain text from users. Every function here is safe in a signal
 * handler.
 */
#ifndef XTC_BASE_TEXT_H
#define XTC_BASE_TEXT_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/*
 * Copies `text` to `out` in a form that a terminal displays and does not interpret: control
 * characters and invalid UTF-8 become \xNN. `cap` must be at least 1. Text that does not fit is cut
 * off at a character boundary. Returns the length of the result.
 */
size_t xtc__text_escape(char *out, size_t cap, const char *text);

/*
 * The same, but it advances `*text` past what it has copied. With `as_json` the result is the
 * inside of a JSON string, in which invalid UTF-8 is U+FFFD.
 */
size_t xtc__text_escape_some(char *out, size_t cap, const char **text, bool as_json);

/*
 * These append to the string in `line`, as far as its capacity `cap` allows. xtc__text_add()
 * escapes the text as xtc__text_escape() does.
 */
void xtc__text_add(char *line, size_t cap, const char *text);
void xtc__text_add_number(char *line, size_t cap, uint64_t number);

/* Copies a file name, replacing each "%p" with getpid(). Returns false if it does not fit. */
bool xtc__text_expand_pid(char *out, size_t cap, const char *pattern);

XTC_END_DECLS

#endif
