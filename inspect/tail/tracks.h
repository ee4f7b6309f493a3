/* The tasks of a timeline, each with a number and a name. */
#ifndef XTC_INSPECT_TAIL_TRACKS_H
#define XTC_INSPECT_TAIL_TRACKS_H

#include "inspect/tail/copy.h"

XTC_BEGIN_DECLS

/* A longer name is cut. It is escaped for a terminal, and so is UTF-8. */
enum { XTC__TRACK_NAME_BYTES = 112 };

struct xtc__track {
    uint64_t task;
    char name[XTC__TRACK_NAME_BYTES];
};

struct xtc__tracks {
    size_t bytes;
    uint32_t count;
    size_t mask;
    uint32_t *table; /* by hash: an index plus 1 */
    struct xtc__track all[];
};

/* NULL if there is no memory. With `is_crash` it takes no lock, and is safe in a signal handler. */
struct xtc__tracks *xtc__tracks_make(const struct xtc__copy *copy, bool is_crash);
void xtc__tracks_free(struct xtc__tracks *tracks);

/* The track of the `task` of any event of that copy, unless it is 0. */
struct xtc__track *xtc__tracks_find(struct xtc__tracks *tracks, uint64_t task);

XTC_END_DECLS

#endif
