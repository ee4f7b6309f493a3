/* Tells whether a figure in the history keeps growing, as it does in a leak. */
#ifndef XTC_TOOLS_XTC_WHY_GROWTH_H
#define XTC_TOOLS_XTC_WHY_GROWTH_H

#include "tools/xtc/views/words.h"

/* A series' latest points, through which it has grown steadily. All zero means that it has not. */
struct growth {
    int n_points;
    bool is_by_minute;
    uint64_t from, to;
};

/* Returns the longest steady growth up to now that adds at least `least`. */
struct growth growth_of(const struct xtc__series *series, uint64_t least);

int64_t growth_ns(struct growth growth);

/* How much another series has grown in the same time; 0 if it has shrunk. */
uint64_t growth_alongside(struct growth growth, const struct xtc__series *other);

/* Returns the series' latest value, or 0 if it has none. */
uint64_t series_latest(const struct xtc__series *series);

#endif
