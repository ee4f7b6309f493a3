/* Makes untrusted text safe to print on a terminal, in the locale that output_begin() has set. */
#ifndef XTC_TOOLS_XTC_TEXT_ESCAPE_H
#define XTC_TOOLS_XTC_TEXT_ESCAPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The size of a buffer that fits any text of `bytes` bytes once it is escaped. */
#define ESCAPED_SIZE(bytes) (4 * (bytes) + 1)

/* Decodes the UTF-8 character at `text` into `*code`. Returns its length, or 0 if it is invalid. */
size_t text_decode(const char *text, uint32_t *code);

/*
 * Copies `text` so that a terminal shows it and does not obey it. Controls, invisible and
 * reordering characters, invalid UTF-8 and whatever the locale cannot show become \xNN. What does
 * not fit in `cap` (at least 1) is left out, a whole character at a time. Returns `out`.
 */
char *text_escape(char *out, size_t cap, const char *text);

/* Returns how many columns an escaped text takes. */
int text_width(const char *escaped);

/*
 * Returns how many bytes at the start of an escaped text fit in `columns`, and stores the number of
 * columns that they take in `*width`.
 */
size_t text_fit(const char *escaped, int columns, int *width);

#endif
