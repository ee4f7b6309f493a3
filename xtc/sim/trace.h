/*
 * The trace of a run. xtc__sim_trace() mixes every event into the state hash. For XTC_SIM_TRACE and
 * xtc_sim_check_twice(), each event is also made into a record that can be printed.
 */
#ifndef XTC_SIM_TRACE_H
#define XTC_SIM_TRACE_H

#include "xtc/sched/task.h"
#include "xtc/sim/simulation.h"

enum { XTC__SIM_EVENT_TEXT_BYTES = 320 };

/* One event of the trace, with everything that is needed to print it later. */
struct xtc__sim_record {
    int64_t at_ns;
    const char *format;
    uint64_t numbers[3];
    uint64_t ordinal; /* of the task, or 0 */
    int loop;         /* the loop's index, or an XTC__SIM_ON_ value */
    char name[24];    /* the start of the process's name */
    char label[28];   /* the start of the label, which is printed after the format's text */
};

/*
 * Where an event happened, if not on a numbered loop: on a loop that has no index, on a plain
 * thread, or in the simulator itself.
 */
enum { XTC__SIM_ON_LONE_LOOP = -1, XTC__SIM_ON_THREAD = -2, XTC__SIM_ON_NOTHING = -3 };

/* Like xtc__sim_trace(), but for a given `task` and with a `label`. Either may be NULL. */
void xtc__sim_trace_of(struct xtc__sim *sim, const struct xtc__task *task, const char *label,
                       const char *format, const uint64_t numbers[3]);

/* Prints a record into `text`, which has room for XTC__SIM_EVENT_TEXT_BYTES. It escapes nothing. */
void xtc__sim_record_text(const struct xtc__sim_record *record, char *text);

#endif
