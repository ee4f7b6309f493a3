/*
 * A healthy figure also rises and falls with the load, and rises for a time as a program warms up.
 * So the latest points are cut into a few parts, and only the lowest point of each is used. Those
 * must all rise, and at the end not much more slowly than before.
 */
#include "tools/xtc/why/growth.h"

enum { PARTS = 6, PARTS_MIN = 5 };

static uint64_t lowest_of(const uint64_t *values, int count) {
    uint64_t lowest = UINT64_MAX;

    for (int i = 0; i < count; i++) {
        lowest = values[i] < lowest ? values[i] : lowest;
    }
    return lowest;
}

static bool rises_steadily(const uint64_t *values, int count, uint64_t least) {
    int n_parts = count < PARTS ? count : PARTS, width = count / n_parts;
    double lows[PARTS], mean_step;

    for (int i = 0; i < n_parts; i++) {
        lows[i] = (double)lowest_of(values + count - (ptrdiff_t)(n_parts - i) * width, width);
    }
    mean_step = (lows[n_parts - 1] - lows[0]) / (n_parts - 1);
    for (int i = 1; i < n_parts; i++) {
        if (lows[i] - lows[i - 1] < mean_step / (i == n_parts - 1 ? 2 : 4)) {
            return false;
        }
    }
    return mean_step > 0 && values[count - 1] >= values[0] + least &&
           (width == 1 || values[count - 1] > lowest_of(values + count - width, width));
}

static struct growth growth_in(const struct xtc__points *points, uint64_t least) {
    for (int count = points->count; count >= PARTS_MIN; count--) {
        const uint64_t *values = points->at + points->count - count;

        /* Longer runs must divide into parts, or their first points would go unchecked. */
        if ((count < PARTS || count % PARTS == 0) && rises_steadily(values, count, least)) {
            return (struct growth){count, false, values[0], values[count - 1]};
        }
    }
    return (struct growth){0};
}

struct growth growth_of(const struct xtc__series *series, uint64_t least) {
    struct growth growth = growth_in(&series->minutes, least);

    growth.is_by_minute = growth.n_points != 0;
    return growth.is_by_minute ? growth : growth_in(&series->seconds, least);
}

int64_t growth_ns(struct growth growth) {
    return growth.n_points != 0 ? (growth.n_points - 1) * (growth.is_by_minute ? 60 : 1) * XTC_SEC
                                : 0;
}

uint64_t growth_alongside(struct growth growth, const struct xtc__series *other) {
    const struct xtc__points *points = growth.is_by_minute ? &other->minutes : &other->seconds;
    uint64_t from, to;

    if (growth.n_points == 0 || points->count < growth.n_points) {
        return 0;
    }
    from = points->at[points->count - growth.n_points];
    to = points->at[points->count - 1];
    return to > from ? to - from : 0;
}

uint64_t series_latest(const struct xtc__series *series) {
    return series->seconds.count != 0 ? series->seconds.at[series->seconds.count - 1] : 0;
}
