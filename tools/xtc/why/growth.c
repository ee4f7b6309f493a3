/*
 * A healthy figure also rises and falls with the load, and rises for a time as a program warms up.
 * So the latest points are cut into a few parts, and only the lowest point of each is used. Those
 * must all rise, and at the end not much more slowly than before.
 */
#include "tools/xtc/why/growth.h"

enum { PARTS = 6, POINTS_MIN = 5, CYCLE_PARTS = 4, CYCLE_POINTS_MIN = 3 };

static uint64_t lowest_of(const uint64_t *values, int count) {
    uint64_t lowest = UINT64_MAX;

    for (int i = 0; i < count; i++) {
        lowest = values[i] < lowest ? values[i] : lowest;
    }
    return lowest;
}

static bool ever_falls(const uint64_t *values, int count) {
    for (int i = 1; i < count; i++) {
        if (values[i] < values[i - 1]) {
            return true;
        }
    }
    return false;
}

static bool rises_steadily(const uint64_t *values, int n_parts, int width, uint64_t least) {
    const uint64_t *last = values + (ptrdiff_t)(n_parts - 1) * width;
    double rise = (double)lowest_of(last, width) - (double)lowest_of(values, width);

    for (const uint64_t *part = values + width; part <= last; part += width) {
        double step = (double)lowest_of(part, width) - (double)lowest_of(part - width, width);

        if (step < rise / (n_parts - 1) / (part == last ? 2 : 4)) {
            return false;
        }
    }
    return rise >= (double)least && rise > 0 &&
           (width == 1 || last[width - 1] > last[0] || ever_falls(last, width));
}

/* A figure that goes up and down in cycles needs wider parts, so that each has a trough. */
static bool grows(const uint64_t *values, int count, uint64_t least) {
    int half = count / 2;

    return (count < 2 * PARTS && rises_steadily(values, count, 1, least)) ||
           (count % PARTS == 0 && rises_steadily(values, PARTS, count / PARTS, least)) ||
           (count % CYCLE_PARTS == 0 && count >= CYCLE_PARTS * CYCLE_POINTS_MIN &&
            ever_falls(values + half, count - half) &&
            rises_steadily(values, CYCLE_PARTS, count / CYCLE_PARTS, least));
}

static struct growth growth_in(const struct xtc__points *points, uint64_t least) {
    for (int count = points->count; count >= POINTS_MIN; count--) {
        const uint64_t *values = points->at + points->count - count;

        if (grows(values, count, least) && values[count - 1] > values[0]) {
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
