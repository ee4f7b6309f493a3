/* Restart intensity: the times of the restarts within a sliding period. */
#ifndef XTC_SUP_INTENSITY_H
#define XTC_SUP_INTENSITY_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

enum { XTC__INTENSITY_INLINE = XTC_CAPACITY(16, 1) };

struct xtc__intensity {
    size_t max_restarts;
    int64_t period_ns;
    size_t first, count, cap; /* of a ring, which grows on demand */
    int64_t *times_ns;
    int64_t inline_times_ns[XTC__INTENSITY_INLINE];
};

/* Forgets every restart and frees the ring. It also makes a zeroed struct usable. */
void xtc__intensity_reset(struct xtc__intensity *intensity);

/* Counts a restart. False if that is one too many, or if there is no memory to remember it. */
bool xtc__intensity_admit(struct xtc__intensity *intensity, int64_t now_ns);

XTC_END_DECLS

#endif
