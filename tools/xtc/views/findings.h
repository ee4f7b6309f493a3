/*
 * The problems that `xtc why` can find. Each search reads the target's latest scan, which carries
 * the trends over all the scans.
 */
#ifndef XTC_TOOLS_XTC_VIEWS_FINDINGS_H
#define XTC_TOOLS_XTC_VIEWS_FINDINGS_H

#include "tools/xtc/views/words.h"

/* The most findings of one kind, and the most tasks in one finding, that are reported. */
enum { FINDINGS_OF_A_KIND = 5, FINDING_TASKS = 8 };

struct finding {
    const char *kind; /* one word */
    struct words headline;
    const char *hint;
    const struct task *tasks[FINDING_TASKS]; /* the culprits, whose stacks are shown */
    int n_tasks;
    int loop; /* the loop whose own stack is shown, or -1 */
};

struct findings {
    struct finding *all;
    size_t count;
    size_t n_left_out;
};

/* Adds a finding with no tasks yet. Returns NULL if there are already enough of its kind. */
struct finding *findings_add(struct findings *findings, const char *kind, const char *hint,
                             struct words headline);

/* Adds a culprit to a finding. It does nothing if either is NULL, or if the finding is full. */
void finding_blame(struct finding *finding, const struct task *task);

/* Finds deadlocks, and long waits for a lock or a reply. It is in stuck.c. */
void find_stuck(struct target *target, struct findings *findings);

/* These three are in overload.c. find_hogs() also finds a loop that no thread is running. */
void find_hogs(struct target *target, struct findings *findings);
void find_backlogs(struct target *target, struct findings *findings);
void find_saturated_pool(struct target *target, struct findings *findings);

#endif
