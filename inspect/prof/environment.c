/* XTC_PROFILE and its kin. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/prof/prof.h"
#include "platforms/os.h"
#include "xtc/base/report.h"
#include "xtc/base/text.h"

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
    char path[PATH_MAX];

    if (pattern == NULL || !environment_read_mode(&opts.mode) || !environment_read_hz(&opts.hz)) {
        return;
    }
    opts.path = path;
    if (!xtc__text_expand_pid(path, sizeof path, pattern)) {
        xtc__report("no profile is made: XTC_PROFILE is longer than a path may be");
    } else if (xtc__prof_start("XTC_PROFILE", &opts) != XTC_OK) {
        xtc__report("no profile is made: %s", xtc_last_error());
    }
}
