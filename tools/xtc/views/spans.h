/* A copy of a program's slowest recent spans, and their parts in words. */
#ifndef XTC_TOOLS_XTC_VIEWS_SPANS_H
#define XTC_TOOLS_XTC_VIEWS_SPANS_H

#include "tools/xtc/views/frames.h"

struct span {
    struct xtc__slow_span record;
    struct xtc__span_part *parts; /* longest first */
    size_t n_parts;
};

struct span_name {
    struct xtc__span_summary summary;
    struct span *spans; /* slowest first */
    size_t n_spans;
};

/* Set the first two fields, and zero the rest. */
struct spans {
    const char *filter; /* part of the names that are wanted */
    int64_t most;       /* spans of each name */
    struct span_name *names;
    size_t n_names, n_left_out;
    struct span_name *name; /* the one that is being read, or NULL if it is left out */
    struct span *span;      /* likewise */
};

/* Reads the names, that with the slowest span first. Returns an exit code. */
int spans_read(struct client *client, struct spans *spans);
void spans_free(struct spans *spans);

/* These two say more of a long turn if the target's history has it. */
struct words span_part_words(struct target *target, const struct xtc__span_part *part);
struct shown span_part_stack(struct target *target, const struct xtc__span_part *part);

#endif
