/* The copy that a walk over processes or loops calls back with. */
#ifndef XTC_INSPECT_SNAPSHOT_H
#define XTC_INSPECT_SNAPSHOT_H

#include <stdlib.h>

#include "inspect/tasks.h"

/*
 * It comes from malloc() and not the memory account, so that a program that has reached its memory
 * cap can still be inspected.
 */
struct xtc__snapshot {
    struct xtc__cleanup cleanup; /* frees the copy if a callback never returns */
    size_t count;
    union {
        xtc_proc_info_t proc;
        xtc_loop_info_t loop;
    } items[];
};

static inline struct xtc__snapshot *xtc__snapshot_allocate(size_t room) {
    struct xtc__snapshot *snapshot = malloc(sizeof *snapshot + room * sizeof snapshot->items[0]);

    if (snapshot != NULL) {
        snapshot->count = 0;
    }
    return snapshot;
}

/* Copies every process. If memory runs out it returns NULL, and `*room` is how many it wanted. */
struct xtc__snapshot *xtc__snapshot_procs(size_t *room);

#endif
