#include "xtc/base/setting.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "platforms/os/os.h"
#include "xtc/base/report.h"

/* The directory that xtc__setting_fix_directory() saved, or NULL. */
static char *setting_directory; /* atomic; set once, and never freed */

/* isspace() and tolower() are avoided here, because they depend on the program's locale. */
static bool setting_is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static int setting_lower(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static struct xtc__setting setting_trim(const char *text, const char *end) {
    while (text < end && setting_is_space(text[0])) {
        text++;
    }
    while (text < end && setting_is_space(end[-1])) {
        end--;
    }
    return (struct xtc__setting){(int)(end - text), text};
}

struct xtc__setting xtc__setting_of(const char *text) {
    return setting_trim(text, text + strlen(text));
}

struct xtc__setting xtc__setting_read(const char *name) {
    const char *text = xtc__os_setting(name);

    return xtc__setting_of(text != NULL ? text : "");
}

bool xtc__setting_is(struct xtc__setting setting, const char *words) {
    for (;; words++) {
        int length = (int)strcspn(words, "|");
        bool is_same = length == setting.length;

        for (int i = 0; is_same && i < length; i++) {
            is_same = setting_lower(setting.text[i]) == words[i];
        }
        words += length;
        if (is_same || *words == '\0') {
            return is_same;
        }
    }
}

bool xtc__setting_is_on(struct xtc__setting setting) {
    return xtc__setting_is(setting, "1|true|yes|on");
}

bool xtc__setting_is_off(struct xtc__setting setting) {
    return setting.length == 0 || xtc__setting_is(setting, "0|false|no|off");
}

bool xtc__setting_switch(const char *name) {
    struct xtc__setting setting = xtc__setting_read(name);

    if (!xtc__setting_is_on(setting) && !xtc__setting_is_off(setting)) {
        xtc__report("%s is \"%.*s\", and is ignored; use 1 or 0", name, setting.length,
                    setting.text);
    }
    return xtc__setting_is_on(setting);
}

bool xtc__setting_number(struct xtc__setting setting, uint64_t *out) {
    const char *text = setting.text;
    char *end;

    if (setting.length == 0 || text[0] < '0' || text[0] > '9') {
        return false;
    }
    errno = 0;
    *out = strtoull(text, &end, text[0] == '0' && setting_lower(text[1]) == 'x' ? 16 : 10);
    return errno == 0 && end == text + setting.length;
}

bool xtc__setting_range(struct xtc__setting setting, uint64_t *first, uint64_t *last) {
    const char *dash = memchr(setting.text, '-', (size_t)setting.length);

    return dash != NULL && xtc__setting_number(setting_trim(setting.text, dash), first) &&
           xtc__setting_number(setting_trim(dash + 1, setting.text + setting.length), last);
}

void xtc__setting_fix_directory(void) {
    char *known = XTC_LOAD(&setting_directory, RELAXED);
    char *here = known == NULL ? realpath(".", NULL) : NULL;

    if (here != NULL && !XTC_CAS(&setting_directory, &known, here, RELEASE)) {
        free(here);
    }
}

/*
 * Returns the directory to put in front of a relative path. That is "" while the program is still
 * in the saved directory, since the user may lack permission to reach it by its absolute path. It
 * overwrites `scratch`.
 */
static const char *setting_prefix(char scratch[PATH_MAX]) {
    const char *fixed = XTC_LOAD(&setting_directory, ACQUIRE);

    return fixed == NULL || (getcwd(scratch, PATH_MAX) != NULL && strcmp(scratch, fixed) == 0)
               ? ""
               : fixed;
}

bool xtc__setting_path(const char *name, const char *usual, char path[PATH_MAX]) {
    struct xtc__setting setting = xtc__setting_read(name);
    const char *prefix;

    if (xtc__setting_is_off(setting) || (xtc__setting_is_on(setting) && usual == NULL)) {
        return false;
    }
    if (xtc__setting_is_on(setting)) {
        setting = xtc__setting_of(usual);
    }
    prefix = setting.text[0] != '/' ? setting_prefix(path) : "";
    if (snprintf(path, PATH_MAX, "%s%s%.*s", prefix, prefix[0] != '\0' ? "/" : "", setting.length,
                 setting.text) >= PATH_MAX) {
        xtc__report("%s is ignored: it is longer than a path may be", name);
        return false;
    }
    return true;
}
