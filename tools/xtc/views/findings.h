/* What `why` looks for. Each search reads the target's latest look, which has the trends of all. */
#ifndef XTC_TOOLS_XTC_VIEWS_FINDINGS_H
#define XTC_TOOLS_XTC_VIEWS_FINDINGS_H

#include "tools/xtc/views/words.h"

/* How many findings of one kind, and tasks in one finding, are told in full. */
enum { FINDINGS_OF_A_KIND = 5, FINDING_TASKS = 8 };

struct finding {
    const char *kind; /* one word */
    struct words headline;
    const char *hint;
    const struct task *tasks[FINDING_TASKS]; /* the culprits, whose stacks are shown */
    int n_tasks;
    int loop; /* whose own stack is shown, or -1 */
};

struct findings {
    struct finding *all;
    size_t count;
    size_t n_left_out;
};

/* Adds one with no tasks yet. NULL if there are enough of its kind. */
struct finding *findings_add(struct findings *findings, const char *kind, const char *hint,
                             struct words headline);

/* It does nothing with a NULL finding or task, or one task too many. */
void finding_blame(struct finding *finding, const struct task *task);

/* In stuck.c: cycles of waits, and locks and calls that are held up for long. */
void find_stuck(struct target *target, struct findings *findings);

/* In overload.c. The first also finds a loop that nobody runs. */
void find_hogs(struct target *target, struct findings *findings);
void find_backlogs(struct target *target, struct findings *findings);
void find_saturated_pool(struct target *target, struct findings *findings);

#endif
