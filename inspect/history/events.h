/* What the history does on the thread where something happens. */
#ifndef XTC_INSPECT_HISTORY_EVENTS_H
#define XTC_INSPECT_HISTORY_EVENTS_H

#include "xtc/base/error.h"
#include "xtc/sched/record/history.h"

extern XTC_HIDDEN const struct xtc__history_calls xtc__history_events;

/* Counts refused sends and empty polls. It is the history's xtc__error_observer. */
void xtc__history_on_error(const struct xtc__error *error);

#endif
