/* The events of a run, beyond the hash that xtc__sim_trace() folds them into. */
#ifndef XTC_SIM_TRACE_H
#define XTC_SIM_TRACE_H

#include "xtc/sched/task.h"
#include "xtc/sim/world.h"

XTC_BEGIN_DECLS

enum { XTC__SIM_EVENT_TEXT_BYTES = 320 };

/* One event, with all that it takes to put it into words later. */
struct xtc__sim_record {
    int64_t at_ns;
    const char *format;
    uint64_t numbers[3];
    uint64_t ordinal; /* of the task, or 0 */
    int loop;         /* its index, or one of these */
    char name[24];    /* the start of the process's */
    char label[28];   /* of the program's own text, which follows the format's */
};

enum { XTC__SIM_ON_LONE_LOOP = -1, XTC__SIM_ON_THREAD = -2, XTC__SIM_ON_NOTHING = -3 };

/* xtc__sim_trace() for `task`, which may be NULL, with a `label` that may be NULL. */
void xtc__sim_trace_of(struct xtc__sim *sim, const struct xtc__task *task, const char *label,
                       const char *format, const uint64_t numbers[3]);

/* `text` has room for XTC__SIM_EVENT_TEXT_BYTES, and is not yet escaped. */
void xtc__sim_record_text(const struct xtc__sim_record *record, char *text);

XTC_END_DECLS

#endif
