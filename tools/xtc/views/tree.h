/* Orders tasks as a tree: each below its supervisor, or below its group and that group's owner. */
#ifndef XTC_TOOLS_XTC_VIEWS_TREE_H
#define XTC_TOOLS_XTC_VIEWS_TREE_H

#include "tools/xtc/views/scan.h"

struct tree_row {
    const struct task *task;
    size_t depth;
    bool is_group; /* the row stands for the group of `task`, which is that group's first child */
};

/*
 * Returns the rows for the `count` chosen tasks and their ancestors, for the caller to free.
 * Siblings keep the order that they have in `chosen`.
 */
struct tree_row *tree_rows(const struct scan *scan, const struct task *const *chosen, size_t count,
                           size_t *n_rows);

#endif
