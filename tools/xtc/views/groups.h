/* Sums up the tasks of one name, for `xtc top`. */
#ifndef XTC_TOOLS_XTC_VIEWS_GROUPS_H
#define XTC_TOOLS_XTC_VIEWS_GROUPS_H

#include "tools/xtc/views/words.h"

/* Returns the task's label up to any number in it, so that "conn 10.0.0.7:4242" gives "conn". */
struct words group_name_of(struct target *target, const struct task *task);

/*
 * Returns one task for each such name, in an array from malloc(). It is a copy of the group's
 * first task, with the sums of them all and a name such as "conn (120)", valid until the next scan.
 */
struct task *groups_of(struct target *target, const struct task **tasks, size_t n_tasks,
                       size_t *count);

#endif
