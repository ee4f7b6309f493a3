/*
 * The history: a bounded record of what has gone wrong lately, kept while the admin socket is open.
 * It has three sources. The runtime reports rare events as they happen (events.h). A thread samples
 * the loops while any is busy (sampler.h). And once a second, the socket's own thread reads the
 * program's resources and takes a census of its tasks (census.h).
 */
#ifndef XTC_INSPECT_HISTORY_HISTORY_H
#define XTC_INSPECT_HISTORY_HISTORY_H

#include "inspect/records.h"

/* Registers the fork handlers. Call it with no lock held, before any function below. */
void xtc__history_set_up(void);

/* Returns 0 or an errno. Calls of these two and of the tick must not overlap. */
int xtc__history_start(void);
void xtc__history_stop(void);

/* Does the work of each second, if that is due. Returns when it is next due. */
int64_t xtc__history_tick(void);

/* Page faults are counted by site from each begin to its end, at 0.3 us a turn. The calls nest. */
void xtc__history_begin_faults(void);
void xtc__history_end_faults(void);

/*
 * Reports the overview, the sites, the tallies and the long turns, and holds no lock meanwhile.
 * Returns false if the history is off. Stacks are left out unless the reader wants long turns.
 */
bool xtc__history_read(const struct xtc__record_reader *reader);

#endif
