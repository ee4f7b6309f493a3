/* Sampling the fibers that are parked. */
#ifndef XTC_INSPECT_PROF_PARKED_H
#define XTC_INSPECT_PROF_PARKED_H

#include "inspect/prof/output.h"

XTC_BEGIN_DECLS

/* Zeroed, with a period and XTC__CAPTURE_BYTES_MAX of room, it is at the start. */
struct xtc__parked_scan {
    int64_t period_ns;
    struct xtc__capture *capture;
    uint32_t stride; /* how many looks make a lap of all tasks */
    uint32_t look;   /* within the lap */
};

/* One look, which stands for `n_periods`. */
void xtc__parked_look(struct xtc__parked_scan *scan, uint32_t n_periods,
                      struct xtc__output *output);

/* Whichever fiber has this slot. False unless it is parked, and its word is free just now. */
bool xtc__parked_capture(struct xtc__task *task, struct xtc__capture *capture);

XTC_END_DECLS

#endif
