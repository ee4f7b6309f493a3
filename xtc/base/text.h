/* Building lines from users' text. All of it is safe in a signal handler. */
#ifndef XTC_BASE_TEXT_H
#define XTC_BASE_TEXT_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/*
 * Copies `text` so that a terminal shows it and does not obey it: control characters and bytes
 * that are not UTF-8 become \xNN. What does not fit in `cap` (at least 1) is left out, a whole
 * character at a time. Returns the length.
 */
size_t xtc__text_escape(char *out, size_t cap, const char *text);

/* Each adds to the string in `line`, as far as `cap` allows. The first one escapes. */
void xtc__text_add(char *line, size_t cap, const char *text);
void xtc__text_add_number(char *line, size_t cap, uint64_t number);

/* Copies a file's name with the program's pid for each "%p". False if that does not fit. */
bool xtc__text_expand_pid(char *out, size_t cap, const char *pattern);

XTC_END_DECLS

#endif
