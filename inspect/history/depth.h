/*
 * The high-water marks of stacks. A stack's pages are in memory once they have been used, so the
 * lowest such page shows how deep it has ever been. Stacks are reused, so the mark may be that of
 * an earlier fiber. The dead frames at the deep end still say which functions went there.
 */
#ifndef XTC_INSPECT_HISTORY_DEPTH_H
#define XTC_INSPECT_HISTORY_DEPTH_H

#include "inspect/history/sites.h"

/* Measures the stack of any task, if it has one. It takes about 2 us. The caller holds no lock. */
void xtc__depth_measure(const struct xtc__task *task, uint64_t id, struct xtc__site_state *site);

/* Called in a forked child, so that its stacks need not be deeper than its parent's to be noted. */
void xtc__depth_forget(void);

#endif
