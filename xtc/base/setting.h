/* The XTC_ environment variables. All are read through here, so that all take the same spellings.
 */
#ifndef XTC_BASE_SETTING_H
#define XTC_BASE_SETTING_H

#include <limits.h>

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* A value without the white space around it. No NUL ends it, so print it with "%.*s". */
struct xtc__setting {
    int length; /* 0 if the variable is unset or blank, or if the program is set-uid */
    const char *text;
};

struct xtc__setting xtc__setting_read(const char *name);

/* The same from a value that is at hand. */
struct xtc__setting xtc__setting_of(const char *text);

/* Whether the value is one of `words`, which are in lower case and divided by '|'. */
bool xtc__setting_is(struct xtc__setting setting, const char *words);

/* 1, true, yes or on; and 0, false, no, off or nothing. */
bool xtc__setting_is_on(struct xtc__setting setting);
bool xtc__setting_is_off(struct xtc__setting setting);

/* A variable that is on or off. Any other value is reported, and is off. */
bool xtc__setting_switch(const char *name);

/* Reads a whole value that is a number, in decimal or in hexadecimal after 0x. */
bool xtc__setting_number(struct xtc__setting setting, uint64_t *out);

/* The same for two numbers with a '-' between them. */
bool xtc__setting_range(struct xtc__setting setting, uint64_t *first, uint64_t *last);

/*
 * A variable that names a file. "On" stands for `usual`. False if it is off,
 * or on with a NULL `usual`, or cannot be used, which is reported.
 */
bool xtc__setting_path(const char *name, const char *usual, char path[PATH_MAX]);

/*
 * Has relative paths start from the present working directory for good, also in forked children.
 * Only the first call counts.
 */
void xtc__setting_fix_directory(void);

XTC_END_DECLS

#endif
