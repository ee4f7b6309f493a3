/*
 * A *site* is the place in the code where tasks are spawned, together with their function. Sites
 * are found and added with no lock, and never removed.
 */
#ifndef XTC_INSPECT_HISTORY_SITES_H
#define XTC_INSPECT_HISTORY_SITES_H

#include "inspect/records.h"
#include "xtc/proc/proc.h"

/* Tasks of further sites are counted together in the last one. */
enum { XTC__SITES_MAX = 1024, XTC__SITE_SHARDS = 8 };

struct xtc__site_state {
    /* These are atomic. Each loop counts in the shard of its number. */
    struct XTC_CACHE_ALIGNED xtc__site_shard {
        uint64_t n_spawns, n_exits, n_page_faults;
    } shards[XTC__SITE_SHARDS];
    uint64_t stack_used_bytes, stack_bytes;
    uint64_t measured_period; /* when a stack was last measured at an exit; see events.c */

    /* The fields up to `name` never change, and the store's lock protects the rest. */
    struct xtc__site record;

    /* These belong to the census, and cover the pass that it is making. */
    uint64_t n_seen, oldest_id, oldest_entry;
    uint32_t oldest_tick;
};

/* Returns the site with this index, or NULL. No site has the index 0. */
struct xtc__site_state *xtc__site_at(int index);

/* The highest index so far. */
int xtc__sites_count(void);

/*
 * Returns the index of a task's site, or 0 if there is no memory or the task has ended. A process
 * that has not been counted yet is counted as a spawn. The caller holds no lock.
 */
int xtc__site_of(struct xtc__task *task, uint64_t id);

/* Counts a process that its caller is about to start. */
void xtc__site_count_spawn(struct xtc__task *task);

/* Counts the exit of the calling process, and returns its site. */
struct xtc__site_state *xtc__site_count_exit(struct xtc__task *task);

static inline struct xtc__site_shard *xtc__site_own_shard(struct xtc__site_state *site) {
    const struct xtc_loop *loop = XTC_THREAD(loop);

    return &site->shards[loop != NULL ? (unsigned)loop->number % XTC__SITE_SHARDS : 0];
}

/* Adds each site's live count to its series, and returns their sum. It needs the store's lock. */
uint64_t xtc__sites_tick(bool ends_minute);

void xtc__sites_read(const struct xtc__record_reader *reader);

/* Called in a forked child, which has none of its parent's tasks. */
void xtc__sites_forget(void);

#endif
