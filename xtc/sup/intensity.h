/* Limits a supervisor's rate of restarts, by keeping the times of those within a sliding period. */
#ifndef XTC_SUP_INTENSITY_H
#define XTC_SUP_INTENSITY_H

#include "platforms/compiler.h"

enum { XTC__INTENSITY_INLINE = XTC_CAPACITY(16, 1) };

struct xtc__intensity {
    size_t max_restarts;
    int64_t period_ns;
    size_t first, count, cap; /* of the circular buffer `times_ns`, which grows on demand */
    int64_t *times_ns;
    int64_t inline_times_ns[XTC__INTENSITY_INLINE];
};

/* Forgets every restart and frees the buffer. It also initialises a zeroed struct. */
void xtc__intensity_reset(struct xtc__intensity *intensity);

/* Counts a restart. Returns false if it is one too many, or there is no memory to record it. */
bool xtc__intensity_admit(struct xtc__intensity *intensity, int64_t now_ns);

#endif
