#include "xtc/sup/intensity.h"

#include <xtc_base.h>

#include "xtc/base/check.h"

void xtc__intensity_reset(struct xtc__intensity *intensity) {
    if (intensity->times_ns != intensity->inline_times_ns) {
        xtc_free(intensity->times_ns);
    }
    intensity->times_ns = intensity->inline_times_ns;
    intensity->cap = XTC__INTENSITY_INLINE;
    intensity->first = 0;
    intensity->count = 0;
}

static bool intensity_grow(struct xtc__intensity *intensity) {
    size_t count = intensity->count;
    int64_t *times_ns = xtc_calloc(2 * count, sizeof *times_ns);

    if (times_ns == NULL) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        times_ns[i] = intensity->times_ns[(intensity->first + i) & (intensity->cap - 1)];
    }
    xtc__intensity_reset(intensity);
    intensity->times_ns = times_ns;
    intensity->cap = 2 * count;
    intensity->count = count;
    return true;
}

bool xtc__intensity_admit(struct xtc__intensity *intensity, int64_t now_ns) {
    XTC_ASSERT(intensity->count <= intensity->cap && intensity->count <= intensity->max_restarts);
    while (intensity->count != 0 &&
           now_ns - intensity->times_ns[intensity->first] > intensity->period_ns) {
        intensity->first = (intensity->first + 1) & (intensity->cap - 1);
        intensity->count--;
    }
    if (intensity->count == intensity->max_restarts ||
        (intensity->count == intensity->cap && !intensity_grow(intensity))) {
        return false;
    }
    intensity->times_ns[(intensity->first + intensity->count++) & (intensity->cap - 1)] = now_ns;
    return true;
}
