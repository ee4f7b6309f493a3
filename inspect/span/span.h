/* What the history and the metrics use of the spans. */
#ifndef XTC_INSPECT_SPAN_SPAN_H
#define XTC_INSPECT_SPAN_SPAN_H

#include "inspect/records.h"
#include "xtc/sched/loop.h"

/* Sets up the clock that times a span's parts. Call it once, before the history is first on. */
void xtc__spans_start_clock(void);

/* These do the work of the history's functions of those names (xtc/sched/record/history.h). */
void xtc__spans_batch_begins(struct xtc_loop *loop);
void xtc__spans_switched(struct xtc_loop *loop, const struct xtc__task *done,
                         const struct xtc__task *next);
void xtc__spans_woken(const struct xtc__task *task);

/* Reports each name, and its slowest recent spans, the slowest first. It holds no lock meanwhile.
 */
void xtc__spans_read(const struct xtc__record_reader *reader);

#endif
