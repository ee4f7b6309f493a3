/* A copy of what a program remembers of its last minutes. inspect/records.h describes the parts. */
#ifndef XTC_TOOLS_XTC_VIEWS_HISTORY_H
#define XTC_TOOLS_XTC_VIEWS_HISTORY_H

#include "tools/xtc/client.h"

/* It is empty when zeroed. */
struct history {
    struct xtc__overview overview;
    struct xtc__site *sites;
    struct xtc__tally *tallies; /* only the recent ones */
    struct xtc__long_turn *turns;
    size_t n_sites, n_tallies, n_turns;
};

/* Replaces `*history`, and returns an exit code. A program that keeps none leaves it empty. */
int history_read(struct client *client, struct history *history);
void history_free(struct history *history);

/* Returns the site with that index, or NULL. */
const struct xtc__site *history_site(const struct history *history, int index);

/* Returns the long turn of `pid` on that loop that overlaps the given time the most, or NULL. */
const struct xtc__long_turn *history_turn(const struct history *history, int loop, xtc_pid_t pid,
                                          int64_t from_ns, int64_t until_ns);

#endif
