#include "tools/xtc/text/human.h"

#include <stdio.h>

struct human human_ns(int64_t ns) {
    static const char *const units[] = {"ns", "us", "ms", "s"};
    const int64_t seconds = ns / 1000000000;
    struct human out = {"0"};
    double value = (double)ns;
    int unit = 0;

    if (seconds >= 86400) {
        snprintf(out.text, sizeof out.text, "%dd%02dh", (int)(seconds / 86400),
                 (int)(seconds / 3600 % 24));
    } else if (seconds >= 3600) {
        snprintf(out.text, sizeof out.text, "%dh%02dm", (int)seconds / 3600,
                 (int)seconds / 60 % 60);
    } else if (seconds >= 60) {
        snprintf(out.text, sizeof out.text, "%dm%02ds", (int)seconds / 60, (int)seconds % 60);
    } else if (ns > 0) {
        for (; value >= 999.5 && unit < 3; unit++) {
            value /= 1000;
        }
        snprintf(out.text, sizeof out.text, "%.*f%s", unit > 0 && value < 9.95, value, units[unit]);
    }
    return out;
}

struct human human_count(uint64_t count) {
    struct human out;
    double value = (double)count / 1000;
    int unit = 0;

    if (count < 10000) {
        snprintf(out.text, sizeof out.text, "%d", (int)count);
        return out;
    }
    for (; value >= 999.5; unit++) {
        value /= 1000;
    }
    snprintf(out.text, sizeof out.text, "%.*f%c", (value < 9.995) + (value < 99.95), value,
             "kMGTPE"[unit]);
    return out;
}

struct human human_bytes(uint64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    struct human out;
    double value = (double)bytes;
    int unit = 0;

    for (; value >= 1023.5; unit++) {
        value /= 1024;
    }
    snprintf(out.text, sizeof out.text, "%.*f %s", unit > 0 && value < 9.95, value, units[unit]);
    return out;
}

const char *human_plural(uint64_t count) {
    return count == 1 ? "" : "s";
}
