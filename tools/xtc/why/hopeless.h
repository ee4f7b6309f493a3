/*
 * Waits on channels, for `xtc why`. A lock has holders who must act, but any task could use a
 * channel. So such a wait counts towards a deadlock only if it is *hopeless*: everyone who has used
 * the other end is in a hopeless wait too.
 */
#ifndef XTC_TOOLS_XTC_VIEWS_HOPELESS_H
#define XTC_TOOLS_XTC_VIEWS_HOPELESS_H

#include "tools/xtc/why/findings.h"

bool task_waits_on_channel(const struct task *task);

/* Whether any one of the task's blockers could end its wait, without the others. */
bool task_needs_one_blocker(const struct task *task);

/* Returns, for each task of the scan, whether its wait is hopeless. The caller frees the array. */
bool *hopeless_tasks(const struct scan *scan);

/*
 * Reports a program in which every task waits for another, some of them on channels. That needs no
 * knowledge of who uses those.
 */
void find_standstill(struct target *target, struct findings *findings);

/* Reports receivers on a channel whose senders have all ended, one of them abnormally. */
void find_abandoned_receivers(struct target *target, struct findings *findings);

#endif
