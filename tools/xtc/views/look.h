/* One look at a program, and what has changed since the looks before it. */
#ifndef XTC_TOOLS_XTC_VIEWS_LOOK_H
#define XTC_TOOLS_XTC_VIEWS_LOOK_H

#include "tools/xtc/client.h"
#include "tools/xtc/views/index.h"
#include "xtc/sched/wait_kinds.h"

/* Over all the looks that have had the task. */
struct task_trend {
    int n_looks, n_grown, n_full;
    int n_same_waits; /* looks in a row at which it waited for one thing */
    size_t first_depth;
    uint64_t first_accepted, first_refused;
    int64_t first_ns, first_run_ns, first_long_turns_ns;
};

/* As xtc_proc_detail_t, but small. */
struct task {
    xtc_proc_info_t info;
    const char *name;
    const xtc_pid_t *blockers;
    uintptr_t entry, spawn_site;
    uint64_t wait_object;
    int64_t parked_ns, run_ns, long_turns_ns;
    int loop, n_blockers;
    xtc_task_kind_t kind;
    xtc_waits_for_t waits_for;
    bool has_timeout, hibernating, migratable, daemon;
    float share;       /* of a loop, since the look before */
    float accept_rate; /* messages a second, likewise */
    struct task_trend trend;
};

/* A loop counts as held at a look if it has not seen its timers for this long. */
#define LOOK_HELD_NS (10 * XTC_MS)

struct loop {
    xtc_loop_detail_t detail;
    /* Since the look before. A delay is the end of its bucket, or -1 if none was sampled. */
    double busy, turn_rate, steal_rate;
    int64_t median_delay_ns, p99_delay_ns;
    /* Over all the looks. */
    int n_held, n_unattended;
    uint64_t first_turn;
    int64_t first_busy_ns;
};

/* Zeroed, it is the look before the first. */
struct look {
    struct program program;
    struct task *tasks;
    size_t n_tasks;
    struct loop *loops;
    size_t n_loops;
    int n_looks, n_pool_full;
    int64_t first_ns;
    struct index by_pid;
    struct arena *arena;
};

/* Replaces `*look` with the next, or leaves it and returns an exit code. */
int look_again(struct client *client, struct look *look, bool with_tasks);
void look_free(struct look *look);

/* NULL if it has none. */
const struct task *look_find(const struct look *look, xtc_pid_t pid);

/* A task that borrows from `detail`. */
struct task task_from_detail(const xtc_proc_detail_t *detail);
/* A newer program may have kinds that this command has not heard of. They get a stand-in. */
const struct xtc__wait_kind *look_wait_kind(xtc_waits_for_t waits_for);

bool task_waits_for_lock(const struct task *task);

#endif
