/* Reads the history's tallies, for the searches that build on them. */
#ifndef XTC_TOOLS_XTC_WHY_TALLIES_H
#define XTC_TOOLS_XTC_WHY_TALLIES_H

#include "tools/xtc/why/findings.h"

/* Whether the tally is of that kind, and has something later than the program's warm-up. */
bool tally_counts(const struct history *history, const struct xtc__tally *tally,
                  enum xtc__tally_kind kind);

/* Returns 0 for a count of 0, and for one so large that it cannot be true. */
int64_t mean_ns(int64_t total_ns, uint64_t count);

/* From its first recent occurrence to its last, but at least a second. */
int64_t tally_period_ns(const struct xtc__tally *tally);

/* Its recent time, and its recent count a second, over that period. */
double tally_share(const struct xtc__tally *tally);
double tally_rate(const struct xtc__tally *tally);

/* Whether it has been quiet for much longer than it used to be. */
bool tally_is_over(const struct history *history, const struct xtc__tally *tally);

/* Returns "2.5s ago" for one occurrence, and else "in the last 12s" or "from 3m00s to 2m10s ago".
 */
struct words tally_when(const struct history *history, const struct xtc__tally *tally);

/* Adds the counts of `from` to `sum`, which starts zeroed. It keeps the larger one's example. */
void tally_merge(struct xtc__tally *sum, const struct xtc__tally *from);

/*
 * Returns the tallies of a kind that count, merged over the loops, in an array from malloc(). One
 * spawn site's tasks are usually on several loops.
 */
struct xtc__tally *tallies_of_all_loops(const struct history *history, enum xtc__tally_kind kind,
                                        size_t *count);

/* Returns its example's task, or else a task of its site. */
struct xtc__who tally_who(const struct history *history, const struct xtc__tally *tally);

/* Whether others have lately got the lock, or the room in the channel, that the task waits for. */
bool queue_is_moving(const struct history *history, const struct task *waiter);

/* Adds a finding whose evidence is the tally, with its example as the culprit if `did` is set. */
struct finding *tally_report(struct target *target, const struct xtc__tally *tally,
                             struct findings *findings, enum finding_kind kind, const char *hint,
                             struct words headline, const char *did);

#endif
