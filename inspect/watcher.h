/* The thread that samples run times and scheduling delays while someone watches. */
#ifndef XTC_INSPECT_WATCHER_H
#define XTC_INSPECT_WATCHER_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

struct xtc__run_times {
    int64_t run_ns;
    int64_t long_turns_ns;
    int64_t last_seen_ns; /* when it was last found running */
};

/* Zeroed for a task that has never been found running. */
struct xtc__run_times xtc__watcher_times(uint64_t task_id);

XTC_END_DECLS

#endif
