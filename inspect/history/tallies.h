/*
 * The table of tallies (inspect/records.h). Its size is fixed. A key has a few places to choose
 * from, and when those are taken, the tally that matters least gives way.
 */
#ifndef XTC_INSPECT_HISTORY_TALLIES_H
#define XTC_INSPECT_HISTORY_TALLIES_H

#include "inspect/records.h"
#include "xtc/sched/record/stack_copy.h"

/* One instance of what a tally counts. */
struct xtc__occurrence {
    struct xtc__tally_key key;
    int64_t at_ns, ns;
    uint64_t peer;
    int reason;
    const char *label; /* or NULL */
};

/* Makes the table, unless it exists. Returns false if there is no memory. */
bool xtc__tallies_make(void);

/*
 * Counts an occurrence, and returns true if its tally would like it as its example. The caller may
 * hold any lock, here and in the next two.
 */
bool xtc__tally_add(const struct xtc__occurrence *occurrence);

/* Makes the calling task and its stack the example. `cause` may be NULL. */
void xtc__tally_show_caller(const struct xtc__occurrence *occurrence, const char *cause);
void xtc__tally_show(const struct xtc__occurrence *occurrence, const struct xtc__who *who,
                     const struct xtc__chain *stack);

void xtc__tallies_read(const struct xtc__record_reader *reader, bool with_stacks);

/* Called in a forked child. */
void xtc__tallies_forget(void);

#endif
