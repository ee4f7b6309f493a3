/* The columns of the tables of tasks and loops, which `xtc ps`, `xtc loops` and `xtc top` share. */
#ifndef XTC_TOOLS_XTC_VIEWS_COLUMNS_H
#define XTC_TOOLS_XTC_VIEWS_COLUMNS_H

#include "tools/xtc/text/table.h"
#include "tools/xtc/views/words.h"

enum task_column {
    TASK_PID,
    TASK_NAME,
    TASK_LOOP,
    TASK_STATE,
    TASK_SHARE,
    TASK_RUN,
    TASK_MAILBOX,
    TASK_RATE,
    TASK_PARKED,
    TASK_SPAWNED,
    TASK_WAIT,
    N_TASK_COLUMNS
};

enum loop_column {
    LOOP_NUMBER,
    LOOP_BUSY,
    LOOP_TURNS,
    LOOP_PROCS,
    LOOP_READY,
    LOOP_STEALS,
    LOOP_MEDIAN,
    LOOP_P99,
    LOOP_NOW,
    N_LOOP_COLUMNS
};

extern const struct table_column task_columns[N_TASK_COLUMNS], loop_columns[N_LOOP_COLUMNS];

struct words task_cell(struct target *target, const struct task *task, enum task_column column);
struct words loop_cell(struct target *target, const struct loop *loop, enum loop_column column);
struct words pool_line(const xtc_blocking_stat_t *pool);

enum sort_key { SORT_BUSY, SORT_MAILBOX, SORT_RATE, SORT_PARKED, SORT_NAME, SORT_PID, N_SORT_KEYS };

/* The name of each sort key, followed by NULL. */
extern const char *const sort_names[N_SORT_KEYS + 1];

/*
 * Returns the tasks of the latest scan that match `filter`, sorted by `key`, in an array from
 * malloc(). The filter matches part of a label, or a whole pid, state or kind of wait.
 */
const struct task **tasks_chosen(struct target *target, const char *filter, enum sort_key key,
                                 size_t *count);

/* Sorts tasks in the same way. */
void tasks_sort(const struct task **tasks, size_t count, enum sort_key key);

#endif
