/*
 * The watcher is a thread that samples run times and scheduling delays. It runs from
 * xtc_inspect_watch_begin() until every such call has been matched by xtc_inspect_watch_end().
 */
#ifndef XTC_INSPECT_WATCHER_H
#define XTC_INSPECT_WATCHER_H

#include "platforms/compiler.h"

struct xtc__run_times {
    int64_t run_ns;
    int64_t long_turns_ns;
    int64_t last_seen_ns; /* when the watcher last found the task running */
};

/* Returns a task's sampled times, or zeros if it has never been found running. Takes no lock. */
struct xtc__run_times xtc__watcher_times(uint64_t task_id);

#endif
