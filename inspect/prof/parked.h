/* Samples the fibers that are parked, to show where a program waits. */
#ifndef XTC_INSPECT_PROF_PARKED_H
#define XTC_INSPECT_PROF_PARKED_H

#include "inspect/prof/output.h"

/*
 * The state that is kept between scans. To initialise it, zero it, set `period_ns`, and point
 * `capture` at XTC__CAPTURE_BYTES_MAX bytes.
 */
struct xtc__parked_scan {
    int64_t period_ns;
    struct xtc__capture *capture;
    uint32_t stride; /* how many scans it takes to visit every slot */
    uint32_t n_done; /* how many scans of the current cycle are done */
};

/* Makes one scan, which stands for `n_periods` periods, and adds its samples to `output`. */
void xtc__parked_scan_next(struct xtc__parked_scan *scan, uint32_t n_periods,
                           struct xtc__output *output);

/*
 * Captures whichever fiber is in the slot `task`. Returns false unless that fiber is parked and its
 * state word can be locked without waiting.
 */
bool xtc__parked_capture(struct xtc__task *task, struct xtc__capture *capture);

#endif
