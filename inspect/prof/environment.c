/* XTC_PROFILE and its kin. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "inspect/prof/prof.h"
#include "platforms/os.h"
#include "xtc/base/report.h"

/* NULL if there is no memory. */
static char *environment_expand(const char *pattern) {
    enum { PID_DIGITS_MAX = 20 };
    size_t cap = (strlen(pattern) / 2 + 1) * PID_DIGITS_MAX;
    char *path = malloc(cap);
    size_t length = 0;

    for (; path != NULL && *pattern != '\0'; pattern++) {
        if (strncmp(pattern, "%p", 2) == 0) {
            length += (size_t)snprintf(path + length, cap - length, "%ld", (long)getpid());
            pattern++;
        } else {
            path[length++] = *pattern;
        }
    }
    if (path != NULL) {
        path[length] = '\0';
    }
    return path;
}

static bool environment_read_mode(xtc_prof_mode_t *out) {
    static const char *const names[] = {
        [XTC_PROF_CPU] = "cpu", [XTC_PROF_PARKED] = "parked", [XTC_PROF_WALL] = "wall"};
    const char *text = xtc__os_setting("XTC_PROFILE_MODE");

    for (int mode = 0; text != NULL && mode <= XTC_PROF_WALL; mode++) {
        if (strcmp(text, names[mode]) == 0) {
            *out = (xtc_prof_mode_t)mode;
            return true;
        }
    }
    if (text != NULL) {
        xtc__report("no profile is made: XTC_PROFILE_MODE is \"%s\"; use cpu, parked or wall",
                    text);
    }
    return text == NULL;
}

static bool environment_read_hz(int *out) {
    const char *text = xtc__os_setting("XTC_PROFILE_HZ");
    char *end = NULL;
    long hz = text != NULL ? strtol(text, &end, 10) : XTC_PROF_HZ_DEFAULT;

    if (text != NULL && (*end != '\0' || hz < 1 || hz > XTC_PROF_HZ_MAX)) {
        xtc__report("no profile is made: XTC_PROFILE_HZ is \"%s\"; use a number from 1 to %d", text,
                    XTC_PROF_HZ_MAX);
        return false;
    }
    *out = (int)hz;
    return true;
}

void xtc__prof_start_from_environment(void) {
    const char *pattern = xtc__os_setting("XTC_PROFILE");
    xtc_prof_opts_t opts = {0};
    char *path;

    if (pattern == NULL || !environment_read_mode(&opts.mode) || !environment_read_hz(&opts.hz)) {
        return;
    }
    opts.path = path = environment_expand(pattern);
    if (path == NULL || xtc__prof_start("XTC_PROFILE", &opts) != XTC_OK) {
        xtc__report("no profile is made: %s", path != NULL ? xtc_last_error() : "out of memory");
    }
    free(path);
}
