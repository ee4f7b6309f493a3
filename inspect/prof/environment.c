/* Starts a profile as XTC_PROFILE, XTC_PROFILE_MODE and XTC_PROFILE_HZ ask. */
#include "inspect/prof/prof.h"
#include "xtc/base/report.h"
#include "xtc/base/setting.h"
#include "xtc/base/text.h"

static bool environment_read_mode(xtc_prof_mode_t *out) {
    static const char *const names[] = {
        [XTC_PROF_CPU] = "cpu", [XTC_PROF_PARKED] = "parked", [XTC_PROF_WALL] = "wall"};
    struct xtc__setting setting = xtc__setting_read("XTC_PROFILE_MODE");

    for (int mode = 0; mode <= XTC_PROF_WALL; mode++) {
        if (xtc__setting_is(setting, names[mode])) {
            *out = (xtc_prof_mode_t)mode;
            return true;
        }
    }
    if (!xtc__setting_is_off(setting)) {
        xtc__report("no profile is made: XTC_PROFILE_MODE is \"%.*s\"; use cpu, parked or wall",
                    setting.length, setting.text);
    }
    return xtc__setting_is_off(setting);
}

static bool environment_read_hz(int *out) {
    struct xtc__setting setting = xtc__setting_read("XTC_PROFILE_HZ");
    uint64_t hz = XTC_PROF_HZ_DEFAULT;

    if (!xtc__setting_is_off(setting) &&
        (!xtc__setting_number(setting, &hz) || hz < 1 || hz > XTC_PROF_HZ_MAX)) {
        xtc__report("no profile is made: XTC_PROFILE_HZ is \"%.*s\"; use a number from 1 to %d",
                    setting.length, setting.text, XTC_PROF_HZ_MAX);
        return false;
    }
    *out = (int)hz;
    return true;
}

void xtc__prof_start_from_environment(void) {
    char pattern[PATH_MAX], path[PATH_MAX];
    xtc_prof_opts_t opts = {.path = path};

    if (!xtc__setting_path("XTC_PROFILE", "perf.data", pattern) ||
        !environment_read_mode(&opts.mode) || !environment_read_hz(&opts.hz)) {
        return;
    }
    if (!xtc__text_expand_pid(path, sizeof path, pattern)) {
        xtc__report("no profile is made: XTC_PROFILE is longer than a path may be");
    } else if (xtc__prof_start_shared("XTC_PROFILE", &opts) != XTC_OK) {
        xtc__report("no profile is made: %s", xtc_last_error());
    }
}
