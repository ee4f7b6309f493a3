/* Users' text, made fit for a terminal. All of it follows the locale that output_begin() set. */
#ifndef XTC_TOOLS_XTC_TEXT_ESCAPE_H
#define XTC_TOOLS_XTC_TEXT_ESCAPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Room for any text of so many bytes, once escaped. */
#define ESCAPED_SIZE(bytes) (4 * (bytes) + 1)

/* The bytes of the UTF-8 character at `text`, or 0 if there is no valid one. */
size_t text_decode(const char *text, uint32_t *code);

/*
 * Copies `text` so that a terminal shows it and does not obey it. Controls, invisible and
 * reordering characters, invalid UTF-8 and whatever the locale cannot show become \xNN. What does
 * not fit in `cap` (at least 1) is left out, a whole character at a time. Returns `out`.
 */
char *text_escape(char *out, size_t cap, const char *text);

/* The columns that escaped text takes. */
int text_width(const char *escaped);

/* How many of its first bytes fit in `columns`; `*width` gets the columns that they take. */
size_t text_fit(const char *escaped, int columns, int *width);

#endif
