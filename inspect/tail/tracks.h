/* The tracks of a timeline: one for each task that has an event, with a number and a name. */
#ifndef XTC_INSPECT_TAIL_TRACKS_H
#define XTC_INSPECT_TAIL_TRACKS_H

#include "inspect/tail/copy.h"

/* A longer name is cut short. Names are escaped as for a terminal, and are thus valid UTF-8. */
enum { XTC__TRACK_NAME_BYTES = 112 };

struct xtc__track {
    uint64_t task;
    char name[XTC__TRACK_NAME_BYTES];
};

struct xtc__tracks {
    size_t bytes;
    uint32_t count;
    size_t mask;
    uint32_t *table; /* a hash table of indexes into `all`, plus 1; 0 is free */
    struct xtc__track all[];
};

/*
 * Makes a track for each task in `copy`, or returns NULL if memory runs out. With `is_crash`, this
 * takes no lock and is safe in a signal handler.
 */
struct xtc__tracks *xtc__tracks_make(const struct xtc__copy *copy, bool is_crash);
void xtc__tracks_free(struct xtc__tracks *tracks);

/* Returns the track of `task`, which must be the nonzero `task` of an event in the copy. */
struct xtc__track *xtc__tracks_find(struct xtc__tracks *tracks, uint64_t task);

#endif
