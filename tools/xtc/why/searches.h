/* The searches of `xtc why`. Each is in the file that its comment names. */
#ifndef XTC_TOOLS_XTC_WHY_SEARCHES_H
#define XTC_TOOLS_XTC_WHY_SEARCHES_H

#include "tools/xtc/why/findings.h"

/* diagnosis.c: runs all of the searches below, and ranks what they find. Returns an exit code. */
int diagnose(struct target *target, struct findings *findings);

/* stuck.c: deadlocks, and long waits for a lock, a reply or a channel. */
void find_stuck(struct target *target, struct findings *findings);

/* stalls.c: loops that are held by a blocking call or a long computation, or that nobody runs. */
void find_stalls(struct target *target, struct findings *findings);

/* backlogs.c: mailboxes that their readers do not keep up with. */
void find_backlogs(struct target *target, struct findings *findings);

/* contention.c: queues for a lock, a pool's items, room in a channel, or the blocking pool. */
void find_contention(struct target *target, struct findings *findings);

/* failures.c: crash loops, and sends that fail. */
void find_failures(struct target *target, struct findings *findings);

/* process_leaks.c */
void find_process_leaks(struct target *target, struct findings *findings);

/* resources.c: descriptors and memory that leak or run out, and a stack near its end. */
void find_resource_trouble(struct target *target, struct findings *findings);
/* Whether memory has grown enough that a moment later it may count as a leak. */
bool memory_may_be_leaking(const struct history *history);

/* outliers.c: spans that are far slower than their kind. It reads them, and returns an exit code.
 */
int find_outliers(struct target *target, struct findings *findings);

/* cpu.c: busy polling, one hot loop, and a program that is denied the CPU. It needs the stalls. */
void find_cpu_trouble(struct target *target, struct findings *findings);

#endif
