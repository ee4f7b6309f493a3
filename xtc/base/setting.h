/*
 * Reading the XTC_ environment variables. They are all read through these functions, so that they
 * all accept the same spellings.
 */
#ifndef XTC_BASE_SETTING_H
#define XTC_BASE_SETTING_H

#include <limits.h>

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/*
 * A variable's value, without the white space around it. The text is not NUL-terminated, so print
 * it with "%.*s".
 */
struct xtc__setting {
    int length; /* 0 if the variable is unset or blank, or if the program is set-uid */
    const char *text;
};

struct xtc__setting xtc__setting_read(const char *name);

/* Makes a setting from a string that the caller already has. The result points into `text`. */
struct xtc__setting xtc__setting_of(const char *text);

/* Whether the value is one of `words`, ignoring case. They are in lower case, separated by '|'. */
bool xtc__setting_is(struct xtc__setting setting, const char *words);

/* "On" is 1, true, yes or on. "Off" is 0, false, no, off or an empty value. */
bool xtc__setting_is_on(struct xtc__setting setting);
bool xtc__setting_is_off(struct xtc__setting setting);

/*
 * Reads a variable and returns whether it is on. A value that is neither on nor off is reported,
 * and counts as off.
 */
bool xtc__setting_switch(const char *name);

/*
 * Parses a number, in decimal or in hexadecimal after 0x. Returns false unless the whole value is
 * such a number.
 */
bool xtc__setting_number(struct xtc__setting setting, uint64_t *out);

/* Parses two numbers with a '-' between them, each as xtc__setting_number() does. */
bool xtc__setting_range(struct xtc__setting setting, uint64_t *first, uint64_t *last);

/*
 * Reads a variable that names a file, and stores the file's path in `path`. If the variable is just
 * "on", the path is `usual`. Returns false if it is off, if it is on and `usual` is NULL, or if the
 * path is too long, which is reported.
 */
bool xtc__setting_path(const char *name, const char *usual, char path[PATH_MAX]);

/*
 * Makes xtc__setting_path() resolve relative paths against the current working directory from here
 * on, even after a chdir() and in forked children. Only the first call has an effect.
 */
void xtc__setting_fix_directory(void);

XTC_END_DECLS

#endif
